#pragma once

#include <cmath>
#include <cstdint>

#include "backend/step_state.h"
#include "base/portable.h"

// The optimisers, one element at a time. Each back end supplies the loops.

namespace hotrow {

enum class OptimizerKind : int32_t { kSgd, kAdagrad, kRowwiseAdagrad, kAdam };

struct Optimizer {
  OptimizerKind kind = OptimizerKind::kSgd;
  float epsilon = 1e-8F;
  /// One minus Adam's betas. With others than these, the caller keeps StepState's decays.
  float adam_gain1 = 1 - kAdamBeta1;
  float adam_gain2 = 1 - kAdamBeta2;

  /// Floats of state for a row of `width` weights. Adam keeps all means, then all squares.
  HOTROW_PORTABLE int64_t state_width(int64_t width) const {
    if (kind == OptimizerKind::kSgd) return 0;
    if (kind == OptimizerKind::kRowwiseAdagrad) return 1;
    return kind == OptimizerKind::kAdam ? 2 * width : width;
  }

  /// Row-wise Adagrad is for tables; dense weights then get plain Adagrad.
  Optimizer for_dense_weights() const {
    return {kind == OptimizerKind::kRowwiseAdagrad ? OptimizerKind::kAdagrad : kind, epsilon};
  }
};

/// One step's update rules. Epsilon goes outside the roots, as in PyTorch.
class UpdateRule {
 public:
  HOTROW_PORTABLE UpdateRule(const Optimizer& optimizer, const StepState& state)
      : rate_(state.learning_rate),
        scale_(state.gradient_scale),
        epsilon_(optimizer.epsilon),
        adam_gain1_(optimizer.adam_gain1),
        adam_gain2_(optimizer.adam_gain2) {
    if (optimizer.kind == OptimizerKind::kAdam) {
      rate_ /= static_cast<float>(1 - state.adam_decay1);
      adam_root_scale_ = 1 / sqrtf(static_cast<float>(1 - state.adam_decay2));
    }
  }

  HOTROW_PORTABLE void sgd(float gradient, float& weight) const {
    weight -= rate_ * (gradient * scale_);
  }

  HOTROW_PORTABLE void adagrad(float gradient, float& weight, float& squares) const {
    gradient *= scale_;
    squares += gradient * gradient;
    weight -= rate_ * gradient / (sqrtf(squares) + epsilon_);
  }

  HOTROW_PORTABLE void adam(float gradient, float& weight, float& mean, float& square) const {
    gradient *= scale_;
    mean += adam_gain1_ * (gradient - mean);
    square += adam_gain2_ * (gradient * gradient - square);
    weight -= rate_ * mean / (sqrtf(square) * adam_root_scale_ + epsilon_);
  }

  /// Row-wise Adagrad: takes a row's mean squared gradient, and returns the factor by which the
  /// row's gradients are to be subtracted.
  HOTROW_PORTABLE float rowwise_rate(float mean_square, float& squares) const {
    squares += mean_square * scale_ * scale_;
    return rate_ * scale_ / (sqrtf(squares) + epsilon_);
  }

 private:
  float rate_;
  float scale_;
  float epsilon_;
  float adam_gain1_;
  float adam_gain2_;
  float adam_root_scale_ = 1;
};

}  // namespace hotrow
