#pragma once

#include "backend/cuda/kernels/plain_product.h"

// Products with a thin side, such as the head's three. Each reads or writes one large matrix once,
// so memory sets its speed, and matrix units would not help.

namespace hotrow::cuda {

/// The head's forward product, c = a b'. An output's lanes take turns at the packs of two rows.
template <class T, class C, int N>
struct RowDotsKernel {
  struct Part {
    float sum = 0;
  };

  StoreProduct<C> store_output;
  int64_t lanes;

  HOTROW_PORTABLE Part measure(int64_t output, int64_t lane) const {
    const Product& op = store_output.op;
    const T* a = op.a.row<T>(output / op.c.cols);
    const T* b = op.b.row<T>(output % op.c.cols);
    Part part;
    for (int64_t k = lane * N; k < op.a.cols; k += lanes * N) {
      const Floats<N> left = load<N>(a + k);
      const Floats<N> right = load<N>(b + k);
      for (int i = 0; i < N; ++i) part.sum += left[i] * right[i];
    }
    return part;
  }

  HOTROW_PORTABLE void finish(int64_t output, int64_t lane, const Part& part) const {
    if (lane == 0) store_output(output, part.sum);
  }
};

/// The terms [begin, end) of N neighbouring outputs. N is 1 if b is transposed.
template <class T, int N>
HOTROW_PORTABLE Floats<N> sum_scaled_rows(const Product& op, int64_t row, int64_t col,
                                          int64_t begin, int64_t end) {
  Floats<N> sum;
  add_terms(sum, begin, end, [&](int64_t k) {
    const T factor = op.transpose_a ? op.a.row<T>(k)[row] : op.a.row<T>(row)[k];
    return load<N>(op.transpose_b ? op.b.row<T>(col) + k : op.b.row<T>(k) + col) * to_float(factor);
  });
  return sum;
}

/// The head's input gradient, whose depth is thin. A thread makes one pack of c.
template <class T, class C, int N>
struct ShallowProductKernel {
  Product op;
  int64_t depth;

  HOTROW_PORTABLE void operator()(int64_t row, int64_t lane) const {
    const int64_t col = lane * N;
    C* c = op.c.row<C>(row) + col;
    Floats<N> sum = sum_scaled_rows<T, N>(op, row, col, 0, depth);
    if (op.accumulate) sum += load<N>(c);
    for (int i = 0; i < N; ++i) {
      if (op.bias != nullptr) sum[i] += to_float(static_cast<const C*>(op.bias)[col + i]);
      if (op.relu && sum[i] < 0) sum[i] = 0;
    }
    store(sum, c);
  }
};

/// The head's weight gradient, which has few rows. An item is one of them in a piece of the depth,
/// so the items that read the same rows of b are neighbours.
template <class T, int N>
struct FewRowsKernel {
  Product op;
  int64_t depth;
  int64_t piece_depth;
  float* sums;

  HOTROW_PORTABLE void operator()(int64_t item, int64_t lane) const {
    const int64_t begin = item / op.c.rows * piece_depth;
    const int64_t end = least(begin + piece_depth, depth);
    store(sum_scaled_rows<T, N>(op, item % op.c.rows, lane * N, begin, end),
          sums + item * op.c.cols + lane * N);
  }
};

template <class T, class C>
void queue_row_dots(const Product& op, Context& context) {
  with_pack_size<kWidestPack<T>>({op.a, op.b}, [&](auto n) {
    constexpr int kN = decltype(n)::value;
    const int64_t lanes = least(op.depth() / kN, kWarpThreads);
    launch_with_lane_sum(context.stream, {op.c.rows * op.c.cols, lanes},
                         RowDotsKernel<T, C, kN>{{op}, lanes});
  });
}

template <class T, class C>
void queue_shallow(const Product& op, Context& context) {
  const auto in_packs = [&](auto n) {
    constexpr int kN = decltype(n)::value;
    launch(context.stream, {op.c.rows, op.c.cols / kN},
           ShallowProductKernel<T, C, kN>{op, op.depth()});
  };
  if (op.transpose_b) return in_packs(std::integral_constant<int, 1>{});
  with_pack_size<kWidestPack<T>>({op.b, op.c}, in_packs);
}

template <class T, class C>
void queue_few_rows(const Product& op, Context& context) {
  // With shorter pieces, the partial sums would be a large share of the traffic.
  constexpr int64_t kShortestPiece = 16;
  constexpr int64_t kMostPieces = 1024;
  const int64_t outputs = op.c.rows * op.c.cols;
  const int64_t most_pieces = least(ceil_div(kBusyThreads * kWidestPack<T>, outputs), kMostPieces);
  const int64_t piece_depth = round_up(ceil_div(op.depth(), most_pieces), kShortestPiece);
  const int64_t pieces = ceil_div(op.depth(), piece_depth);
  const SumTree<float> tree(context, pieces, outputs);
  with_pack_size<kWidestPack<T>>({op.b}, [&](auto n) {
    constexpr int kN = decltype(n)::value;
    launch(context.stream, {pieces * op.c.rows, op.c.cols / kN},
           FewRowsKernel<T, kN>{op, op.depth(), piece_depth, tree.terms()});
  });
  tree.then(StoreProduct<C>{op});
}

template <class T, class C>
void queue_thin(const Product& op, Context& context) {
  if (op.depth() <= kThinSide) return queue_shallow<T, C>(op, context);
  if (op.transpose_b && !op.transpose_a) return queue_row_dots<T, C>(op, context);
  if (!op.transpose_b && op.c.rows <= kThinSide) return queue_few_rows<T, C>(op, context);
  queue_plain(op, context);
}

inline void queue(const Product& op, Context& context) {
  if (op.count > 1 || !is_thin(op)) return queue_plain(op, context);
  with_type(op.a.type, [&]<class T>(T) {
    if (op.c.type == op.a.type) return queue_thin<T, T>(op, context);
    queue_thin<T, float>(op, context);
  });
}

}  // namespace hotrow::cuda
