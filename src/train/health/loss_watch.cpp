#include "train/health/loss_watch.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace hotrow {
namespace {

constexpr double kFarAboveBaseLoss = 1.5;
constexpr double kAboveUntrainedLoss = 1.15;
constexpr double kAbsurdLoss = 100;
constexpr int64_t kStuckSteps = 500;
/// In nats over all samples: enough that a cluster of rare positives cannot make a plateau.
constexpr double kStuckBaseLossSum = 2000;
constexpr double kFallingLoss = 0.9;

}  // namespace

bool LossWatch::is_exploding(const Window& window) {
  const bool is_high =
      window.loss > std::max(kFarAboveBaseLoss * base_loss_, kAboveUntrainedLoss * untrained_loss_);
  has_spiked_ |= is_high;
  // Adagrad and Adam move every weight by the full rate at first, and a sound run recovers.
  const bool is_first = windows_++ == 0;
  high_windows_ = is_high && !is_first ? high_windows_ + 1 : 0;
  return high_windows_ >= 2 || window.loss > kAbsurdLoss;
}

bool LossWatch::is_stuck(const Window& window) {
  if (window.last_step <= warmup_steps_ || window.loss <= kFarAboveBaseLoss * base_loss_) {
    plateau_ = {};
  } else if (plateau_.steps == 0 || window.loss < kFallingLoss * plateau_.loss) {
    plateau_ = window;
  } else {
    plateau_.steps += window.steps;
    plateau_.samples += window.samples;
  }
  return plateau_.steps > window.steps && plateau_.steps >= kStuckSteps &&
         plateau_.samples * base_loss_ >= kStuckBaseLossSum;
}

std::optional<std::string> LossWatch::judge(const Window& window, const std::string& rate) {
  // A label that is a constant leaves nothing to compare with.
  if (has_warned_ || base_loss_ < 1e-9) return std::nullopt;
  const bool explodes = is_exploding(window);
  if (!explodes && !is_stuck(window)) return std::nullopt;
  has_warned_ = true;
  const std::string figures = fmt::format(
      "it is {:.4g} over the {} steps up to step {}, where always predicting the label rate or "
      "mean gives {:.4g}",
      window.loss, format_count(window.steps), format_count(window.last_step), base_loss_);
  if (explodes) {
    return fmt::format(
        "the loss is diverging: {}. The likely cause is the learning rate, {}. Lower "
        "--learning_rate, or add --lr_warmup_steps or --clip_grad_norm.",
        figures, rate);
  }
  return fmt::format(
      "the loss is stuck: {}, and it has hardly fallen in {} steps. The likely cause is the "
      "learning rate, {}. Raise --learning_rate if the loss is steady, and lower it if it swings.",
      figures, format_count(plateau_.steps), rate);
}

}  // namespace hotrow
