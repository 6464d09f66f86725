#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace hotrow {

/// Judges the training loss, a window of steps at a time, against that of the best constant
/// prediction.
class LossWatch {
 public:
  struct Window {
    int64_t last_step = 0;
    int64_t steps = 0;
    int64_t samples = 0;
    double loss = 0;  ///< The mean.
  };

  /// The losses are those that Task gives.
  LossWatch(double constant_loss, double untrained_loss, int64_t warmup_steps)
      : base_loss_(constant_loss), untrained_loss_(untrained_loss), warmup_steps_(warmup_steps) {}

  /// A warning, at most once.
  std::optional<std::string> judge(const Window& window, const std::string& rate);
  /// Whether the loss was ever as high as in a run that diverges, if only briefly.
  bool has_spiked() const { return has_spiked_; }

 private:
  bool is_exploding(const Window& window);
  bool is_stuck(const Window& window);

  double base_loss_;
  double untrained_loss_;
  int64_t warmup_steps_;
  int64_t windows_ = 0;
  int64_t high_windows_ = 0;  ///< In a row.
  Window plateau_;            ///< The windows so far that were not much below the first one's loss.
  bool has_spiked_ = false;
  bool has_warned_ = false;
};

}  // namespace hotrow
