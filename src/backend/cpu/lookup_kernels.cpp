// Making table rows, and reading them.

#include <algorithm>

#include "backend/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/lookup_kernels.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hotrow::cpu::HWY_NAMESPACE {

template <class W>
void init_some_rows(const InitRows& op, int64_t begin, int64_t end) {
  const auto dim = static_cast<int32_t>(op.dim);
  const float bound = op.bound;
  for (int64_t row = begin; row < end; ++row) {
    const RandomKey key = op.key_of(row);
    W* weights = op.row<W>(row);
#pragma omp simd
    for (int32_t i = 0; i < dim; ++i)
      set_number(weights + i, from_float<W>(bound * key.symmetric(i)));
  }
}

void init_rows(const InitRows& op, Context& context) {
  with_type(op.type, [&]<class W>(W) {
    context.threads.share(op.rows, 32768,
                          [&](int64_t begin, int64_t end) { init_some_rows<W>(op, begin, end); });
  });
}

bool has_one_id_each(const uint32_t* offsets, int64_t samples) {
  uint32_t differences = 0;
  for (int64_t i = 0; i < samples; ++i) differences |= (offsets[i + 1] - offsets[i]) ^ 1;
  return differences == 0;
}

/// For bags of one id. With narrow rows, the loops of a sum would cost more than the copy.
template <class T, class W>
void copy_rows(const W* weights, const uint32_t* slots, int64_t dim, int64_t samples, T* to,
               int64_t stride) {
  for_lanes(0, dim, [=](auto d, int64_t i) HWY_ATTR {
    for (int64_t sample = 0; sample < samples; ++sample)
      store_activations(load(d, weights + slots[sample] * dim + i), d, to + sample * stride + i);
  });
}

template <class T, class W>
void pool_samples(const PoolBags& op, int64_t first_sample, int64_t end_sample,
                  const Matrix& pooled) {
  const BatchIndex index = op.index;
  const int64_t dim = op.store.dim;
  const W* weights = op.store.row<W>(0);
  const uint32_t* slots = op.slots;
  const int64_t last_id = int64_t{index.offsets[index.features * index.samples]} - 1;
  // Far enough to hide a miss to memory, near enough to stay in the first-level cache.
  constexpr int64_t kAhead = 12;
  constexpr int64_t kMostBytesAtOnce = 16384;
  constexpr int64_t kNarrowRow = 16;
  for (int64_t feature = 0; feature < index.features; ++feature) {
    const uint32_t* offsets = index.offsets + feature * index.samples;
    // Narrow rows wait for page-table walks, which overlap only if asked for close together.
    const int64_t row_bytes = op.store.row_bytes();
    if ((offsets[end_sample] - offsets[first_sample]) * row_bytes <= kMostBytesAtOnce) {
      for (uint32_t k = offsets[first_sample]; k < offsets[end_sample]; ++k)
        prefetch_row(weights, slots[k], row_bytes);
      if (dim <= kNarrowRow && has_one_id_each(offsets + first_sample, end_sample - first_sample)) {
        copy_rows(weights, slots + offsets[first_sample], dim, end_sample - first_sample,
                  pooled.row<T>(0) + feature * dim, pooled.stride);
        continue;
      }
    }
    for (int64_t sample = first_sample; sample < end_sample; ++sample) {
      const float weight = index.bag_weight(feature, sample);
      const auto term = [=](int64_t k) {
        return Term<W>{weights + slots[k] * dim, weight,
                       weights + slots[std::min(k + kAhead, last_id)] * dim};
      };
      sum_rows(offsets[sample], offsets[sample + 1], term, dim,
               pooled.row<T>(sample - first_sample) + feature * dim);
    }
  }
}

void pool_bags(const PoolBags& op, Context& context, int64_t first_sample) {
  with_type(op.pooled.type, [&]<class T>(T) {
    // Prefetching runs along one feature's ids, so long pieces waste less of it.
    const int64_t piece = std::min<int64_t>(128, op.pooled.rows / context.threads.count() + 1);
    context.threads.split(op.pooled.rows, piece, [&](int64_t begin, int64_t end) {
      with_type(op.store.type, [&]<class W>(W) {
        pool_samples<T, W>(op, first_sample + begin, first_sample + end,
                           op.pooled.shifted(begin * op.pooled.stride));
      });
    });
  });
}

}  // namespace hotrow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hotrow::cpu {

HWY_EXPORT(init_rows);
HWY_EXPORT(pool_bags);

void run(const InitRows& op, Context& context) {
  HWY_DYNAMIC_DISPATCH(init_rows)(op, context);
}

void run(const PoolBags& op, Context& context, int64_t first_sample) {
  HWY_DYNAMIC_DISPATCH(pool_bags)(op, context, first_sample);
}

}  // namespace hotrow::cpu
#endif
