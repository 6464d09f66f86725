#pragma once

#include "backend/cuda/kernels/packs.h"
#include "backend/operations.h"

// Table rows of any type. All threads of a launch take the same branch, which costs far less than
// a copy of each kernel for each type would add to the build.

namespace hotrow::cuda {

/// For with_pack_size().
inline Matrix rows_of(const RowStore& store) {
  return {store.data(), store.type, 1, store.dim, store.dim};
}

template <int N>
HOTROW_PORTABLE Floats<N> load_row(const RowStore& rows, int64_t slot, int64_t col) {
  if (rows.type == NumberType::kFloat32) return load<N>(rows.row<float>(slot) + col);
  if (rows.type == NumberType::kBFloat16) return load<N>(rows.row<BFloat16>(slot) + col);
  return load<N>(rows.row<Float16>(slot) + col);
}

template <int N, class W>
HOTROW_PORTABLE void store_at_random(const Floats<N>& values, RandomKey noise, int64_t col,
                                     W* row) {
  Pack<W, N> pack;
  for (int i = 0; i < N; ++i) pack.at[i] = round_at_random<W>(values[i], noise.bits(col + i));
  store_whole(pack, reinterpret_cast<Pack<W, N>*>(row + col));
}

/// Columns [col, col + N) of distinct row `u`.
template <int N>
HOTROW_PORTABLE void store_row(const Floats<N>& values, const UpdateRows& op, int64_t u,
                               int64_t col) {
  const RowStore& rows = op.store;
  const int64_t slot = op.slots[u];
  if (rows.type == NumberType::kFloat32) return store(values, rows.row<float>(slot) + col);
  const RandomKey noise = op.rounding_of(u);
  if (rows.type == NumberType::kBFloat16)
    return store_at_random(values, noise, col, rows.row<BFloat16>(slot));
  store_at_random(values, noise, col, rows.row<Float16>(slot));
}

}  // namespace hotrow::cuda
