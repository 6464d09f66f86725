#pragma once

#include <cmath>
#include <cstdint>

#include "base/portable.h"

// The tasks' losses, for both back ends and for evaluation. docs/guides/labels.md has the formulas.

namespace hotrow {

enum class LossKind : int32_t { kLogistic, kSoftmax, kSquared, kHuber, kPoisson, kTweedie };

/// A logarithm is kept within this of 0 before its exponential is taken.
constexpr float kLargestLogarithm = 30;

/// One label's part of the loss.
struct LossTerm {
  LossKind kind = LossKind::kLogistic;
  int32_t first_output = 0;
  int32_t outputs = 1;
  float weight = 1;
  /// A label beyond these counts as the nearer of them.
  float lowest = -INFINITY, highest = INFINITY;

  /// Returns the loss without the weight, and calls set_slope(i, slope) for each of its outputs.
  /// `row` has the outputs of all labels. A label that is NaN is masked, and gives zeros.
  template <class SetSlope>
  HOTROW_PORTABLE float operator()(const float* row, float shift, float label,
                                   const SetSlope& set_slope) const {
    if (label != label) {
      for (int32_t i = first_output; i < first_output + outputs; ++i) set_slope(i, 0.0F);
      return 0;
    }
    if (kind == LossKind::kSoftmax) return softmax(row, static_cast<int32_t>(label), set_slope);
    const LossAndSlope one =
        of_one_output(row[first_output] + shift, fminf(fmaxf(label, lowest), highest));
    set_slope(first_output, one.slope);
    return one.loss;
  }
  HOTROW_PORTABLE float loss(const float* row, float label) const {
    return (*this)(row, 0, label, [](int32_t, float) {});
  }

 private:
  struct LossAndSlope {
    float loss, slope;
  };

  HOTROW_PORTABLE LossAndSlope of_one_output(float z, float y) const {
    if (kind == LossKind::kLogistic) {
      // In a form that cannot overflow.
      return {fmaxf(z, 0) - z * y + log1pf(expf(-fabsf(z))), 1 / (1 + expf(-z)) - y};
    }
    if (kind == LossKind::kSquared || kind == LossKind::kHuber) {
      const float slope = kind == LossKind::kSquared ? z - y : fminf(fmaxf(z - y, -1), 1);
      return {slope * (z - y - slope / 2), slope};
    }
    // Half the deviance, which is 0 for a perfect prediction. A NaN stays one.
    z = fabsf(z) > kLargestLogarithm ? copysignf(kLargestLogarithm, z) : z;
    if (kind == LossKind::kPoisson)
      return {expf(z) - y + (y > 0 ? y * (logf(y) - z) : 0), expf(z) - y};
    const float root = expf(z / 2);  // Tweedie's power is 1.5.
    return {2 * root + 2 * y / root - 4 * sqrtf(y), root - y / root};
  }

  template <class SetSlope>
  HOTROW_PORTABLE float softmax(const float* row, int32_t label, const SetSlope& set_slope) const {
    const float* z = row + first_output;
    float largest = z[0];
    for (int32_t i = 1; i < outputs; ++i) largest = fmaxf(largest, z[i]);
    float sum = 0;
    for (int32_t i = 0; i < outputs; ++i) sum += expf(z[i] - largest);
    for (int32_t i = 0; i < outputs; ++i)
      set_slope(first_output + i, expf(z[i] - largest) / sum - (i == label ? 1.0F : 0.0F));
    return logf(sum) + (largest - z[label]);
  }
};

}  // namespace hotrow
