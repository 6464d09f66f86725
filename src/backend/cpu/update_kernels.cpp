// The optimisers. The rules are the scalar ones that every back end shares; the compiler vectorises
// their loops for each of Highway's instruction sets.

#include <algorithm>
#include <atomic>
#include <numeric>

#include "backend/cpu/flush_subnormals.h"
#include "backend/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/update_kernels.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hotrow::cpu::HWY_NAMESPACE {

constexpr int64_t kFloatsPerPiece = 4096;

HWY_INLINE float sum_squares(const float* values, int64_t count) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < count; ++i) sum += values[i] * values[i];
  return sum;
}

double sum_squares_in_pieces(const float* values, int64_t count, Context& context) {
  // A fixed number of sums, so that a batch with more distinct rows needs no more memory.
  constexpr int64_t kSums = 256;
  const int64_t piece = round_up(count / kSums + 1, kFloatsPerPiece);
  double sums[kSums] = {};
  context.threads.split(count, piece, [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t at = begin; at < end; at += kFloatsPerPiece) {
      sums[begin / piece] += sum_squares(values + at, std::min(kFloatsPerPiece, end - at));
    }
  });
  return std::accumulate(sums, sums + kSums, 0.0);
}

void add_squares(const AddSquares& op, Context& context) {
  op.state->squares += sum_squares_in_pieces(op.values, op.true_count(), context);
}

/// Updates `count` weights. Adam's squares are `adam_gap` floats after its means.
HWY_INLINE void update(const UpdateRule rule, OptimizerKind kind, int64_t count,
                       const float* gradients, float* weights, float* moments, int64_t adam_gap) {
  switch (kind) {
    case OptimizerKind::kSgd:
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) rule.sgd(gradients[i], weights[i]);
      break;
    case OptimizerKind::kAdagrad:
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) rule.adagrad(gradients[i], weights[i], moments[i]);
      break;
    case OptimizerKind::kAdam:
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) {
        rule.adam(gradients[i], weights[i], moments[i], moments[adam_gap + i]);
      }
      break;
    case OptimizerKind::kRowwiseAdagrad:
      const float rate = rule.rowwise_rate(sum_squares(gradients, count) / count, *moments);
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) weights[i] -= rate * gradients[i];
  }
}

template <class T>
void round_weights(const float* weights, int64_t count, T* rounded) {
  for_lanes(0, count,
            [=](auto d, int64_t i) HWY_ATTR { store(load(d, weights + i), d, rounded + i); });
}

void update_dense(const UpdateDense& op, Context& context) {
  if (op.state->skip != 0) return;
  const UpdateRule rule(op.optimizer, *op.state);
  std::atomic<bool> finite = true;
  context.threads.split(op.count, kFloatsPerPiece, [&](int64_t begin, int64_t end) HWY_ATTR {
    [[maybe_unused]] const FlushSubnormals flush;
    const int64_t count = end - begin;
    float* moments = op.optimizer.kind == OptimizerKind::kSgd ? nullptr : op.moments + begin;
    update(rule, op.optimizer.kind, count, op.gradients + begin, op.weights + begin, moments,
           op.count);
    if (!is_finite(sum_squares(op.gradients + begin, count))) finite = false;
    if (op.type == NumberType::kFloat32) return;
    with_type(op.type, [&]<class T>(T) {
      round_weights(op.weights + begin, count, static_cast<T*>(op.rounded) + begin);
    });
  });
  if (!finite) op.state->note_divergence();
}

HWY_INLINE void add_multiple(float factor, const float* values, int64_t count, float* sums) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) sums[i] += factor * values[i];
}

/// A row as floats. One of 16 bits is widened into `spare`.
HWY_INLINE float* widened(const RowStore& rows, int64_t slot, float* spare) {
  if (rows.type == NumberType::kFloat32) return rows.row<float>(slot);
  const auto widen = [&](const auto* row) HWY_ATTR {
    for_lanes(0, rows.dim,
              [&](auto d, int64_t i) HWY_ATTR { store(load(d, row + i), d, spare + i); });
  };
  rows.type == NumberType::kBFloat16 ? widen(rows.row<BFloat16>(slot))
                                     : widen(rows.row<Float16>(slot));
  return spare;
}

template <class W>
HWY_NOINLINE void round_row(const float* weights, int32_t dim, RandomKey noise, W* row) {
#pragma omp simd
  for (int32_t i = 0; i < dim; ++i)
    set_number(row + i, round_at_random<W>(weights[i], noise.bits(i)));
}

template <class T>
void update_distinct_rows(const UpdateRows& op, int64_t begin, int64_t end) {
  [[maybe_unused]] const FlushSubnormals flush;
  const UpdateRule rule(op.optimizer, *op.state);
  const BatchIndex index = op.index;
  const RowStore rows = op.store;
  const Matrix pooled_gradient = op.pooled_gradient;
  const UpdateRows::Phase phase = op.phase;
  const int64_t dim = rows.dim;
  const int64_t state_width = op.optimizer.state_width(dim);
  const int64_t last_row = *index.distinct_count - 1;
  const int64_t last_id = phase == UpdateRows::kApply ? 0 : index.starts[last_row + 1] - 1;
  const int64_t rows_ahead = std::clamp<int64_t>(256 / dim, 4, 12);
  constexpr int64_t kBagsAhead = 8;
  const float pull = op.regularizer * op.state->loss_scale;

  const auto gradient_of = [&](uint32_t bag) {
    return pooled_gradient.row<T>(index.sample_of(bag)) + index.feature_of(bag) * dim;
  };
  const auto term = [&](int64_t k) {
    const uint32_t bag = index.sorted_bags[k];
    return Term<T>{gradient_of(bag), index.bag_weight(index.feature_of(bag), index.sample_of(bag)),
                   gradient_of(index.sorted_bags[std::min(k + kBagsAhead, last_id)])};
  };

  HWY_ALIGN float local[kWidestRow];
  HWY_ALIGN float spare[kWidestRow];
  for (int64_t u = begin; u < end; ++u) {
    if (op.passes_over(u)) continue;
    float* gradient = phase == UpdateRows::kSumAndApply ? local : op.gradient_of(u);
    if (phase != UpdateRows::kApply) {
      sum_rows(index.starts[u], index.starts[u + 1], term, dim, gradient);
      if (pull != 0) add_multiple(pull, widened(rows, op.slots[u], spare), dim, gradient);
    }
    if (phase == UpdateRows::kSum) {
      if (op.hits != nullptr) op.hits[op.slots[u]] = 1;
      continue;
    }

    const int64_t upcoming = op.slots[std::min(u + rows_ahead, last_row)];
    prefetch_row(rows.data(), upcoming, rows.row_bytes());
    prefetch_row(rows.moments, upcoming, state_width * size_of(NumberType::kFloat32));
    __builtin_prefetch(rows.touched + upcoming);
    const int64_t slot = op.slots[u];
    float* weights = widened(rows, slot, spare);
    update(rule, op.optimizer.kind, dim, gradient, weights, rows.moments + slot * state_width, dim);
    if (rows.type == NumberType::kBFloat16)
      round_row(weights, dim, op.rounding_of(u), rows.row<BFloat16>(slot));
    if (rows.type == NumberType::kFloat16)
      round_row(weights, dim, op.rounding_of(u), rows.row<Float16>(slot));
    rows.touched[slot] = 1;
  }
}

void update_rows(const UpdateRows& op, Context& context) {
  if (op.phase != UpdateRows::kSum && op.state->skip != 0) return;
  with_type(op.pooled_gradient.type, [&]<class T>(T) {
    context.threads.share(*op.index.distinct_count, 256, [&](int64_t begin, int64_t end) {
      update_distinct_rows<T>(op, begin, end);
    });
  });
}

}  // namespace hotrow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hotrow::cpu {

HWY_EXPORT(add_squares);
HWY_EXPORT(update_dense);
HWY_EXPORT(update_rows);

void run(const AddSquares& op, Context& context) {
  HWY_DYNAMIC_DISPATCH(add_squares)(op, context);
}

void run(const UpdateDense& op, Context& context) {
  HWY_DYNAMIC_DISPATCH(update_dense)(op, context);
}

void run(const UpdateRows& op, Context& context) {
  HWY_DYNAMIC_DISPATCH(update_rows)(op, context);
}

}  // namespace hotrow::cpu
#endif
