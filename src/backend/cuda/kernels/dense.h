#pragma once

#include "backend/cuda/kernels/sum_tree.h"

// The element-wise work between products. Each operation reads and writes its matrices once.

namespace hotrow::cuda {

template <class From, class To, int N>
struct CopyKernel {
  CopyMatrix op;

  HOTROW_PORTABLE void operator()(int64_t row, int64_t lane) const {
    To* to = op.to.row<To>(row) + lane * N;
    Floats<N> values = load<N>(op.from.row<From>(row) + lane * N);
    if (op.accumulate) values += load<N>(to);
    store(values, to);
  }
};

inline void queue(const CopyMatrix& op, Context& context) {
  with_type(op.to.type, [&]<class To>(To) {
    with_pack_size<kWidestPack<To>>({op.from, op.to}, [&](auto n) {
      constexpr int kN = decltype(n)::value;
      const Grid grid(op.to.rows, op.to.cols / kN);
      if (op.from.type == op.to.type)
        return launch(context.stream, grid, CopyKernel<To, To, kN>{op});
      launch(context.stream, grid, CopyKernel<float, To, kN>{op});
    });
  });
}

template <class T, int N>
struct CrossForwardKernel {
  CrossForward op;

  HOTROW_PORTABLE void operator()(int64_t row, int64_t lane) const {
    const int64_t col = lane * N;
    const auto x0 = load<N>(op.x0.row<T>(row) + col);
    const auto mixed = load<N>(op.mixed.row<T>(row) + col);
    auto next = load<N>(op.x.row<T>(row) + col);
    for (int i = 0; i < N; ++i) next[i] += x0[i] * mixed[i];
    store(next, op.next.row<T>(row) + col);
  }
};

inline void queue(const CrossForward& op, Context& context) {
  with_type(op.next.type, [&]<class T>(T) {
    with_pack_size<kWidestPack<T>>({op.x0, op.mixed, op.x, op.next}, [&](auto n) {
      constexpr int kN = decltype(n)::value;
      launch(context.stream, {op.next.rows, op.next.cols / kN}, CrossForwardKernel<T, kN>{op});
    });
  });
}

/// Runs step(row, column) down a piece of the rows, and keeps the sum of what it returns.
template <class Step, int N>
struct ColumnSumKernel {
  Step step;
  int64_t rows;
  int64_t cols;
  int64_t piece_rows;
  float* sums;

  HOTROW_PORTABLE void operator()(int64_t piece, int64_t lane) const {
    const int64_t end = least((piece + 1) * piece_rows, rows);
    Floats<N> sum;
    for (int64_t row = piece * piece_rows; row < end; ++row) sum += step(row, lane * N);
    store(sum, sums + piece * cols + lane * N);
  }
};

template <template <class, int> class Step, class Op>
void queue_column_sums(const Op& op, std::initializer_list<Matrix> matrices, float* sums,
                       Context& context) {
  const int64_t rows = op.gradient.rows;
  const int64_t cols = op.gradient.cols;
  with_type(op.gradient.type, [&]<class T>(T) {
    with_pack_size<kWidestPack<T>>(matrices, [&](auto n) {
      constexpr int kN = decltype(n)::value;
      // Long pieces leave fewer sums to add up; short ones make enough threads.
      const int64_t piece_rows = std::clamp<int64_t>(rows * (cols / kN) / kBusyThreads, 8, 32);
      const int64_t pieces = ceil_div(rows, piece_rows);
      const SumTree<float> tree(context, pieces, cols);
      launch(context.stream, {pieces, cols / kN},
             ColumnSumKernel<Step<T, kN>, kN>{{op}, rows, cols, piece_rows, tree.terms()});
      tree.then(StoreSum<float>{sums});
    });
  });
}

template <class T, int N>
struct ReluBackwardStep {
  BiasGradient op;

  HOTROW_PORTABLE Floats<N> operator()(int64_t row, int64_t col) const {
    T* at = op.gradient.row<T>(row) + col;
    if (op.output.data == nullptr) return load<N>(at);
    auto gradient = load<N>(at);
    const auto output = load<N>(op.output.row<T>(row) + col);
    for (int i = 0; i < N; ++i) gradient[i] = output[i] > 0 ? gradient[i] * op.scale : 0;
    store(gradient, at);
    return gradient;
  }
};

inline void queue(const BiasGradient& op, Context& context) {
  queue_column_sums<ReluBackwardStep>(op, {op.output, op.gradient}, op.bias_gradient, context);
}

template <class T, int N>
struct CrossBackwardStep {
  CrossBackward op;

  HOTROW_PORTABLE Floats<N> operator()(int64_t row, int64_t col) const {
    T* mixed_at = op.mixed.row<T>(row) + col;
    T* x0_gradient_at = op.x0_gradient.row<T>(row) + col;
    const auto upstream = load<N>(op.gradient.row<T>(row) + col);
    const auto x0 = load<N>(op.x0.row<T>(row) + col);
    const auto mixed = load<N>(mixed_at);
    auto x0_gradient = op.overwrite ? Floats<N>{} : load<N>(x0_gradient_at);
    if (op.x_is_x0) x0_gradient += upstream;
    Floats<N> mixed_gradient;
    for (int i = 0; i < N; ++i) {
      x0_gradient[i] += upstream[i] * mixed[i];
      mixed_gradient[i] = upstream[i] * x0[i];
    }
    store(x0_gradient, x0_gradient_at);
    store(mixed_gradient, mixed_at);
    return mixed_gradient;
  }
};

inline void queue(const CrossBackward& op, Context& context) {
  queue_column_sums<CrossBackwardStep>(op, {op.gradient, op.x0, op.mixed, op.x0_gradient},
                                       op.bias_gradient, context);
}

template <class T, class Op>
struct TeamKernel {
  Op op;

  template <class Team>
  HOTROW_PORTABLE void operator()(int64_t piece, const Team& team) const {
    op.template run<T>(piece, team);
  }
};

template <TeamOperation Op>
void queue(const Op& op, Context& context) {
  with_type(op.type(),
            [&]<class T>(T) { launch_teams(context.stream, op.teams(), TeamKernel<T, Op>{op}); });
}

/// A thread for each entry of a sample's square.
template <class T, bool kUnpack>
struct PairsKernel {
  PackPairs op;

  HOTROW_PORTABLE void operator()(int64_t sample, int64_t lane) const {
    const auto vectors = static_cast<uint32_t>(op.vectors);
    const uint32_t i = static_cast<uint32_t>(lane) / vectors;
    const uint32_t j = static_cast<uint32_t>(lane) % vectors;
    T& entry = op.squares.row<T>(sample)[i * op.square_stride + j];
    T* pairs = op.pairs.row<T>(sample);
    if constexpr (kUnpack) {
      entry = i == j ? T{} : pairs[i < j ? op.position(i, j) : op.position(j, i)];
    } else if (i < j) {
      pairs[op.position(i, j)] = entry;
    }
  }
};

template <bool kUnpack>
void queue_pairs(const PackPairs& op, Context& context) {
  with_type(op.pairs.type, [&]<class T>(T) {
    launch(context.stream, {op.pairs.rows, op.vectors * op.vectors}, PairsKernel<T, kUnpack>{op});
  });
}

inline void queue(const PackPairs& op, Context& context) {
  queue_pairs<false>(op, context);
}

inline void queue(const UnpackPairs& op, Context& context) {
  queue_pairs<true>(op, context);
}

}  // namespace hotrow::cuda
