#pragma once

#include "backend/cuda/context.h"
#include "backend/cuda/kernels/launch.h"
#include "backend/cuda/kernels/row_access.h"

// Making table rows, reading them, and routing their pooled vectors.

namespace hotrow::cuda {

template <class W>
struct InitRowsKernel {
  InitRows op;

  HOTROW_PORTABLE void operator()(int64_t row, int64_t col) const {
    op.row<W>(row)[col] = from_float<W>(op.bound * op.key_of(row).symmetric(col));
  }
};

inline void queue(const InitRows& op, Context& context) {
  with_type(op.type,
            [&]<class W>(W) { launch(context.stream, {op.rows, op.dim}, InitRowsKernel<W>{op}); });
}

/// Bags run table by table, so that a table's hot rows stay in the cache.
template <class T, class W, int N>
struct PoolKernel {
  PoolBags op;

  HOTROW_PORTABLE void operator()(int64_t bag, int64_t lane) const {
    const auto [feature, sample] = op.index.split(bag);
    const int64_t dim = op.store.dim;
    const W* columns = op.store.row<W>(0) + lane * N;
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
    with_pack_size<kWidestPack<float>>({op.pooled, rows_of(op.store)}, [&](auto n) {
      constexpr int kN = decltype(n)::value;
      with_type(op.store.type, [&]<class W>(W) {
        launch(context.stream, {op.index.features * op.index.samples, dim / kN},
               PoolKernel<T, W, kN>{op});
      });
    });
  });
}

template <class T, int N>
struct RouteKernel {
  RouteVectors op;
  uint32_t tables;

  HOTROW_PORTABLE void operator()(int64_t item, int64_t lane) const {
    const uint32_t sample = static_cast<uint32_t>(item) / tables;
    const uint32_t table = static_cast<uint32_t>(item) % tables;
    T* vector = op.vectors.row<T>(sample) + table * op.dim + lane * N;
    const float weight = op.weight(table, sample);
    Floats<N> values = op.backward ? load<N>(vector) * weight : Floats<N>{};
    for (uint32_t k = op.starts[table]; k < op.starts[table + 1]; ++k) {
      T* source = op.source<T>(k, sample) + lane * N;
      if (op.backward) {
        store(values, source);
      } else {
        values += load<N>(source);
      }
    }
    if (!op.backward) store(values * weight, vector);
  }
};

inline void queue(const RouteVectors& op, Context& context) {
  const int64_t tables = op.vectors.cols / op.dim;
  with_type(op.vectors.type, [&]<class T>(T) {
    const Matrix blocks{op.blocks, op.vectors.type, 1, op.dim, op.dim};
    with_pack_size<kWidestPack<T>>({op.vectors, blocks}, [&](auto n) {
      constexpr int kN = decltype(n)::value;
      launch(context.stream, {op.vectors.rows * tables, op.dim / kN},
             RouteKernel<T, kN>{op, static_cast<uint32_t>(tables)});
    });
  });
}

}  // namespace hotrow::cuda
