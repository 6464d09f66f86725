#pragma once

#include "backend/cuda/context.h"
#include "backend/cuda/kernels/launch.h"
#include "backend/cuda/kernels/packs.h"

// Making table rows, and reading them.

namespace hotrow::cuda {

struct InitRowsKernel {
  InitRows op;

  HOTROW_PORTABLE void operator()(int64_t row, int64_t col) const {
    op.weights[row * op.dim + col] = op.bound * op.key.at(row).symmetric(col);
  }
};

inline void queue(const InitRows& op, Context& context) {
  launch(context.stream, {op.rows, op.dim}, InitRowsKernel{op});
}

/// Bags run table by table, so that a table's hot rows stay in the cache.
template <class T, int N>
struct PoolKernel {
  PoolBags op;

  HOTROW_PORTABLE void operator()(int64_t bag, int64_t lane) const {
    const auto [feature, sample] = op.index.split(bag);
    const int64_t dim = op.store.dim;
    const float* columns = op.store.weights + lane * N;
    Floats<N> sum;
    add_terms(sum, op.index.offsets[bag], op.index.offsets[bag + 1],
              [&](uint32_t k) { return load<N>(columns + op.slots[k] * dim); });
    store(sum * op.index.bag_weight(feature, sample),
          op.pooled.row<T>(sample) + feature * dim + lane * N);
  }
};

inline void queue(const PoolBags& op, Context& context) {
  const int64_t dim = op.store.dim;
  with_type(op.pooled.type, [&]<class T>(T) {
    with_pack_size<kWidestPack<float>>({op.pooled, rows_of(op.store.weights, dim)}, [&](auto n) {
      constexpr int kN = decltype(n)::value;
      launch(context.stream, {op.index.features * op.index.samples, dim / kN},
             PoolKernel<T, kN>{op});
    });
  });
}

}  // namespace hotrow::cuda
