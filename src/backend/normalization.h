#pragma once

#include <cmath>
#include <cstdint>

#include "backend/step_state.h"
#include "base/matrix.h"

// The operations of layer and batch normalisation, with the arithmetic that back ends share.

namespace hotrow {

/// What takes values to mean 0 and variance 1.
struct Standardizer {
  float mean = 0;
  float scale = 1;

  HOTROW_PORTABLE static Standardizer of(float mean, float variance) {
    return {mean, 1 / sqrtf(variance + 1e-5F)};
  }
  HOTROW_PORTABLE float operator()(float value) const { return (value - mean) * scale; }

  /// The gradient by a value, from that by its standard form. The means are over all that was
  /// standardised together: of such gradients, and of their products with the standard forms.
  HOTROW_PORTABLE float backward(float value, float gradient, float mean_gradient,
                                 float mean_product) const {
    return scale * (gradient - mean_gradient - (*this)(value)*mean_product);
  }
};

/// A normalisation's input, with a Standardizer for each row or else for each column.
struct NormInput {
  Matrix values;
  Matrix by_row;                     ///< fp32 [samples, 2], for layer normalisation.
  const float* by_column = nullptr;  ///< All means, then all scales, for batch normalisation.

  HOTROW_PORTABLE Standardizer& of_row(int64_t row) const {
    return *reinterpret_cast<Standardizer*>(by_row.row<float>(row));
  }
  HOTROW_PORTABLE Standardizer of_column(int64_t col) const {
    return {by_column[col], by_column[values.cols + col]};
  }
};

/// `sums` gets each column's sum, then each column's sum of squares. They are doubles so that the
/// variance survives a large mean, and ranks need to add them up only once.
struct SumColumns {
  static constexpr const char* kName = "normalisation";
  Matrix values;
  double* sums = nullptr;
};

/// Batch normalisation's work on each column's statistics.
struct ColumnStatistics {
  static constexpr const char* kName = "normalisation";
  enum Action : int32_t { kUseBatch, kUseRunning, kUpdateRunning };

  Action action = kUseBatch;
  int64_t cols = 0;
  const double* sums = nullptr;  ///< SumColumns', over all `samples` of the global batch.
  int64_t samples = 0;
  float* running_mean = nullptr;
  float* running_variance = nullptr;
  float* by_column = nullptr;        ///< NormInput's, which the first two actions fill.
  const StepState* state = nullptr;  ///< The last does nothing in a step that is skipped.

  HOTROW_PORTABLE void operator()(int64_t col) const {
    if (action == kUseRunning) return use(col, running_mean[col], running_variance[col]);
    const auto count = static_cast<double>(samples);
    const double mean = sums[col] / count;
    const double difference = sums[cols + col] / count - mean * mean;
    const double variance = difference < 0 ? 0 : difference;
    if (action == kUseBatch) return use(col, mean, variance);
    if (state->skip != 0 || samples < 2) return;
    constexpr double kMomentum = 0.1;
    running_mean[col] += kMomentum * (mean - running_mean[col]);
    running_variance[col] += kMomentum * (variance * count / (count - 1) - running_variance[col]);
  }

 private:
  HOTROW_PORTABLE void use(int64_t col, float mean, float variance) const {
    by_column[col] = mean;
    by_column[cols + col] = Standardizer::of(mean, variance).scale;
  }
};

/// output = relu(weight * standardised input + bias). Fills input.by_row first, if it has data.
struct Normalize {
  static constexpr const char* kName = "normalisation";
  NormInput input;
  const float* weight = nullptr;
  const float* bias = nullptr;
  Matrix output;

  HOTROW_PORTABLE float output_for(float standard, int64_t col) const {
    const float value = weight[col] * standard + bias[col];
    return value < 0 ? 0 : value;
  }
};

/// Sums the columns of gradient * standardised input. `gradient` has been through the ReLU.
struct NormWeightGradient {
  static constexpr const char* kName = "normalisation";
  NormInput input;
  Matrix gradient;
  float* weight_gradient = nullptr;
};

/// Replaces the same `gradient` by that of the input.
struct NormBackward {
  static constexpr const char* kName = "normalisation";
  NormInput input;
  const float* weight = nullptr;
  Matrix gradient;
  /// By column only: the bias's gradient, then the weight's, over the global batch's `samples`.
  const float* totals = nullptr;
  int64_t samples = 0;

  HOTROW_PORTABLE float by_column(float value, float upstream, int64_t col) const {
    // A lone sample's is 0. The formula would give its rounding error, divided by a tiny deviation.
    const float factor = samples > 1 ? weight[col] : 0;
    const float share = 1 / static_cast<float>(samples);
    return factor * input.of_column(col).backward(value, upstream, totals[col] * share,
                                                  totals[gradient.cols + col] * share);
  }
};

}  // namespace hotrow
