#pragma once

#include "backend/cuda/kernels/dense.h"

// Dropout and normalisation.

namespace hotrow::cuda {

/// Calls body(T, std::integral_constant<int, N>) for the matrices' type and their widest pack.
template <class Body>
void with_packs(const Matrix& first, const Matrix& second, const Body& body) {
  with_type(first.type, [&]<class T>(T zero) {
    with_pack_size<kWidestPack<T>>({first, second}, [&](auto n) { body(zero, n); });
  });
}

template <class T, int N>
struct DropoutKernel {
  Dropout op;

  HOTROW_PORTABLE void operator()(int64_t row, int64_t lane) const {
    T* at = op.values.row<T>(row) + lane * N;
    const Dropout::Mask mask = op.mask_of(row);
    auto values = load<N>(at);
    for (int i = 0; i < N; ++i) values[i] = mask(values[i], lane * N + i);
    store(values, at);
  }
};

inline void queue(const Dropout& op, Context& context) {
  with_packs(op.values, {}, [&]<class T>(T, auto n) {
    constexpr int kN = decltype(n)::value;
    launch(context.stream, {op.values.rows, op.values.cols / kN}, DropoutKernel<T, kN>{op});
  });
}

template <class T>
struct ColumnMomentsKernel {
  static constexpr int64_t kRows = 32;
  Matrix values;
  double* sums;  ///< [pieces, 2 * cols]

  HOTROW_PORTABLE void operator()(int64_t piece, int64_t col) const {
    const int64_t end = least((piece + 1) * kRows, values.rows);
    double sum = 0;
    double squares = 0;
    for (int64_t row = piece * kRows; row < end; ++row) {
      const double value = to_float(values.row<T>(row)[col]);
      sum += value;
      squares += value * value;
    }
    sums[2 * piece * values.cols + col] = sum;
    sums[(2 * piece + 1) * values.cols + col] = squares;
  }
};

inline void queue(const SumColumns& op, Context& context) {
  with_type(op.values.type, [&]<class T>(T) {
    const int64_t pieces = ceil_div(op.values.rows, ColumnMomentsKernel<T>::kRows);
    const SumTree<double> tree(context, pieces, 2 * op.values.cols);
    launch(context.stream, {pieces, op.values.cols},
           ColumnMomentsKernel<T>{op.values, tree.terms()});
    tree.then(StoreSum<double>{op.sums});
  });
}

struct ColumnStatisticsKernel {
  ColumnStatistics op;
  HOTROW_PORTABLE void operator()(int64_t /*item*/, int64_t col) const { op(col); }
};

inline void queue(const ColumnStatistics& op, Context& context) {
  launch(context.stream, {1, op.cols}, ColumnStatisticsKernel{op});
}

/// The standard forms of N neighbouring values.
template <class T, int N>
HOTROW_PORTABLE Floats<N> load_standardized(const NormInput& input, int64_t row, int64_t col) {
  auto values = load<N>(input.values.row<T>(row) + col);
  if (input.by_column == nullptr) {
    const Standardizer standardize = input.of_row(row);
    for (int i = 0; i < N; ++i) values[i] = standardize(values[i]);
    return values;
  }
  const auto means = load<N>(input.by_column + col);
  const auto scales = load<N>(input.by_column + input.values.cols + col);
  for (int i = 0; i < N; ++i) values[i] = Standardizer{means[i], scales[i]}(values[i]);
  return values;
}

/// A warp takes the mean of term(row, column, value) over a row of `values`, and gives it to
/// term.finish(row, mean).
template <class T, int N, class Term>
struct RowMeanKernel {
  struct Part {
    float sum = 0;
  };

  Matrix values;
  Term term;

  HOTROW_PORTABLE Part measure(int64_t row, int64_t lane) const {
    Part part;
    HOTROW_KEEP_LOOP
    for (int64_t col = lane * N; col < values.cols; col += int64_t{kWarpThreads} * N) {
      const Floats<N> terms = term(row, col, load<N>(values.row<T>(row) + col));
      for (int i = 0; i < N; ++i) part.sum += terms[i];
    }
    return part;
  }
  HOTROW_PORTABLE void finish(int64_t row, int64_t lane, Part part) const {
    if (lane == 0) term.finish(row, part.sum / static_cast<float>(values.cols));
  }
};

template <class T, int N, class Term>
void queue_row_means(const Matrix& values, const Term& term, Context& context) {
  launch_with_lane_sum(context.stream, {values.rows, least(values.cols / N, kWarpThreads)},
                       RowMeanKernel<T, N, Term>{values, term});
}

/// The terms of a row's mean, or once that is known of its variance.
template <int N>
struct MomentTerm {
  NormInput input;
  bool of_variance;

  HOTROW_PORTABLE Floats<N> operator()(int64_t row, int64_t /*col*/, Floats<N> values) const {
    if (!of_variance) return values;
    const float mean = input.of_row(row).mean;
    for (int i = 0; i < N; ++i) values[i] = (values[i] - mean) * (values[i] - mean);
    return values;
  }
  HOTROW_PORTABLE void finish(int64_t row, float mean) const {
    Standardizer& own = input.of_row(row);
    own = of_variance ? Standardizer::of(own.mean, mean) : Standardizer{mean};
  }
};

template <class T, int N>
struct NormalizeKernel {
  Normalize op;

  HOTROW_PORTABLE void operator()(int64_t row, int64_t lane) const {
    const int64_t col = lane * N;
    auto values = load_standardized<T, N>(op.input, row, col);
    for (int i = 0; i < N; ++i) values[i] = op.output_for(values[i], col + i);
    store(values, op.output.row<T>(row) + col);
  }
};

inline void queue(const Normalize& op, Context& context) {
  with_packs(op.input.values, op.output, [&]<class T>(T, auto n) {
    constexpr int kN = decltype(n)::value;
    if (op.input.by_column == nullptr) {
      for (const bool of_variance : {false, true})
        queue_row_means<T, kN>(op.input.values, MomentTerm<kN>{op.input, of_variance}, context);
    }
    launch(context.stream, {op.output.rows, op.output.cols / kN}, NormalizeKernel<T, kN>{op});
  });
}

template <class T, int N>
struct NormWeightStep {
  NormWeightGradient op;

  HOTROW_PORTABLE Floats<N> operator()(int64_t row, int64_t col) const {
    const auto standard = load_standardized<T, N>(op.input, row, col);
    auto terms = load<N>(op.gradient.row<T>(row) + col);
    for (int i = 0; i < N; ++i) terms[i] *= standard[i];
    return terms;
  }
};

inline void queue(const NormWeightGradient& op, Context& context) {
  queue_column_sums<NormWeightStep>(op, {op.input.values, op.gradient}, op.weight_gradient,
                                    context);
}

/// The terms of one of the two means that Standardizer::backward() takes.
template <class T, int N>
struct GradientTerm {
  NormBackward op;
  bool of_product;
  float* means;

  HOTROW_PORTABLE Floats<N> operator()(int64_t row, int64_t col, Floats<N> terms) const {
    for (int i = 0; i < N; ++i) terms[i] *= op.weight[col + i];
    if (!of_product) return terms;
    const auto values = load<N>(op.input.values.row<T>(row) + col);
    for (int i = 0; i < N; ++i) terms[i] *= op.input.of_row(row)(values[i]);
    return terms;
  }
  HOTROW_PORTABLE void finish(int64_t row, float mean) const {
    means[2 * row + (of_product ? 1 : 0)] = mean;
  }
};

template <class T, int N>
struct NormBackwardKernel {
  NormBackward op;
  const float* means;  ///< [samples, 2], or null by column.

  HOTROW_PORTABLE void operator()(int64_t row, int64_t lane) const {
    const int64_t col = lane * N;
    T* at = op.gradient.row<T>(row) + col;
    const auto values = load<N>(op.input.values.row<T>(row) + col);
    auto gradient = load<N>(at);
    for (int i = 0; i < N; ++i) {
      gradient[i] = means == nullptr
                        ? op.by_column(values[i], gradient[i], col + i)
                        : op.input.of_row(row).backward(values[i], op.weight[col + i] * gradient[i],
                                                        means[2 * row], means[2 * row + 1]);
    }
    store(gradient, at);
  }
};

inline void queue(const NormBackward& op, Context& context) {
  const int64_t rows = op.gradient.rows;
  with_packs(op.input.values, op.gradient, [&]<class T>(T, auto n) {
    constexpr int kN = decltype(n)::value;
    float* means = nullptr;
    if (op.input.by_column == nullptr) {
      means = context.scratch.array<float>(2 * rows);
      for (const bool of_product : {false, true})
        queue_row_means<T, kN>(op.gradient, GradientTerm<T, kN>{op, of_product, means}, context);
    }
    launch(context.stream, {rows, op.gradient.cols / kN}, NormBackwardKernel<T, kN>{op, means});
  });
}

}  // namespace hotrow::cuda
