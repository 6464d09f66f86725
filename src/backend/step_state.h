#pragma once

#include <cmath>
#include <cstdint>

#include "base/numbers.h"
#include "base/portable.h"

namespace hotrow {

constexpr double kAdamBeta1 = 0.9;
constexpr double kAdamBeta2 = 0.999;

/// What a step decides before it changes any weight.
struct UpdatePolicy {
  float max_norm = 0;        ///< Of the whole gradient; 0 for no clipping.
  bool scales_loss = false;  ///< Dynamic loss scaling, for fp16.
  int32_t growth_interval = 2000;

  /// Whether all gradients must be known before the first is applied.
  HOTROW_PORTABLE bool needs_norm() const { return max_norm > 0 || scales_loss; }
};

/// The scalars of training. They live on the device, so that a step never waits for the host.
struct StepState {
  static constexpr float kFirstLossScale = 65536;
  /// Gradients that overflow even at this scale are not finite to begin with.
  static constexpr float kLeastLossScale = 0x1p-10F;

  int64_t step = 0;         ///< Steps begun.
  int64_t updates = 0;      ///< Steps that were not skipped.
  int64_t diverged_at = 0;  ///< The first step whose loss or gradient was not finite, or 0.
  int64_t samples = 0;
  double loss_sum = 0;  ///< Over all samples so far.
  /// Sums over this step's batch. They are neighbours, so that one all-reduce adds them over ranks.
  double batch_loss = 0;
  double squares = 0;
  double adam_decay1 = 1;
  double adam_decay2 = 1;
  float loss = 0;  ///< The mean over the latest batch.
  float learning_rate = 0;
  float loss_scale = 1;
  float gradient_scale = 1;  ///< Undoes the loss scale, and clips.
  int32_t clean_steps = 0;   ///< Since the loss scale last changed.
  int32_t skip = 0;          ///< Whether this step overflowed.

  HOTROW_PORTABLE void begin(float rate) {
    ++step;
    learning_rate = rate;
    batch_loss = 0;
    squares = 0;
  }

  HOTROW_PORTABLE void note_divergence() {
    if (diverged_at == 0) diverged_at = step;
  }

  HOTROW_PORTABLE void record_loss(double batch_sum, int64_t rows) {
    loss = static_cast<float>(batch_sum / static_cast<double>(rows));
    loss_sum += batch_sum;
    samples += rows;
    if (!is_finite(loss)) note_divergence();
  }

  /// Clips as torch.nn.utils.clip_grad_norm_ does, and scales as torch.amp.GradScaler does.
  /// `sum_of_squares` is of the gradients as computed, with the loss scale in them.
  HOTROW_PORTABLE void decide(const UpdatePolicy& policy, double sum_of_squares) {
    const float norm = static_cast<float>(sqrt(sum_of_squares)) / loss_scale;
    skip = is_finite(norm) ? 0 : 1;
    if (skip != 0) {
      if (!policy.scales_loss || loss_scale <= kLeastLossScale) note_divergence();
      if (policy.scales_loss) loss_scale /= 2;
      clean_steps = 0;
      return;
    }
    const float clip = policy.max_norm > 0 ? fminf(1, policy.max_norm / (norm + 1e-6F)) : 1;
    gradient_scale = clip / loss_scale;
    ++updates;
    adam_decay1 *= kAdamBeta1;
    adam_decay2 *= kAdamBeta2;
    if (policy.scales_loss && ++clean_steps == policy.growth_interval) {
      if (is_finite(2 * loss_scale)) loss_scale *= 2;
      clean_steps = 0;
    }
  }
};

}  // namespace hotrow
