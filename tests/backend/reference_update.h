#pragma once

#include <span>

#include "backend/operation_fixture.h"

namespace hotrow {

constexpr OptimizerKind kEveryOptimizer[] = {OptimizerKind::kSgd, OptimizerKind::kAdagrad,
                                             OptimizerKind::kRowwiseAdagrad, OptimizerKind::kAdam};

/// Large enough for its place in a formula to show.
constexpr float kTestEpsilon = 0.01F;

/// The third update of a run, with a gradient that is scaled.
constexpr StepState kThirdStep{.step = 3,
                               .updates = 3,
                               .adam_decay1 = 0.9 * 0.9 * 0.9,
                               .adam_decay2 = 0.999 * 0.999 * 0.999,
                               .learning_rate = 0.5F,
                               .gradient_scale = 0.25F};

inline std::vector<Sum> exactly(const TestMatrix& array) {
  std::vector<Sum> sums;
  sums.reserve(array.cols);
  for (int64_t i = 0; i < array.cols; ++i) sums.push_back({array(0, i)});
  return sums;
}

/// PyTorch's formulas for kThirdStep on one row, in double precision.
inline void reference_update(OptimizerKind kind, const std::vector<double>& gradients, Sum* weights,
                             Sum* moments) {
  const auto width = std::ssize(gradients);
  const auto set = [](Sum& target, double kept, double added) {
    target = Sum::of({kept, added});
    target.terms = 8;  // No rule rounds more than 16 times.
  };
  if (kind == OptimizerKind::kRowwiseAdagrad) {
    double mean_square = 0;
    for (const double gradient : gradients) mean_square += std::pow(gradient * 0.25, 2) / width;
    set(moments[0], moments[0].value, mean_square);
  }
  for (int64_t i = 0; i < width; ++i) {
    const double gradient = gradients[i] * 0.25;
    double step = gradient;
    double step_magnitude = 0;
    if (kind == OptimizerKind::kAdagrad) {
      set(moments[i], moments[i].value, gradient * gradient);
      step /= std::sqrt(moments[i].value) + kTestEpsilon;
    } else if (kind == OptimizerKind::kRowwiseAdagrad) {
      step /= std::sqrt(moments[0].value) + kTestEpsilon;
    } else if (kind == OptimizerKind::kAdam) {
      Sum& mean = moments[i];
      Sum& square = moments[width + i];
      set(mean, 0.9 * mean.value, 0.1 * gradient);
      set(square, 0.999 * square.value, 0.001 * gradient * gradient);
      const double divisor = (1 - std::pow(0.9, 3)) *
                             (std::sqrt(square.value / (1 - std::pow(0.999, 3))) + kTestEpsilon);
      step = mean.value / divisor;
      step_magnitude = mean.magnitude / divisor;  // The mean's terms may cancel.
    }
    set(weights[i], weights[i].value, -0.5 * step);
    weights[i].magnitude += step_magnitude;
  }
}

inline testing::AssertionResult array_holds(const TestMatrix& array, const std::vector<Sum>& want) {
  return array.holds([&](auto, auto i) { return want[i]; });
}

}  // namespace hotrow
