#pragma once

#include "task/label_checks.h"
#include "train/health/feature_worth.h"
#include "train/health/loss_watch.h"

namespace hotrow {

/// Says when a run is going wrong; see docs/guides/warnings.md. It changes nothing that training
/// depends on. Only rank 0 looks at the data and the loss, but all ranks call each method together.
class Health {
 public:
  explicit Health(const Run& run);

  /// Looks at samples of the splits, unless that has been done.
  void check_data();

  /// Whether the loss so far should be given to watch_loss().
  bool wants_loss_at(int64_t step) const { return loss_watch_ && step % window_steps_ == 0; }
  /// `state` has the totals since the run's first step.
  void watch_loss(const StepState& state);

  /// Whether this step is the one for check_ids(), which need not wait for a late validation.
  bool checks_ids_at(int64_t step) const { return step == ids_check_step_; }
  /// Returns a signal that cut it short, or 0.
  int check_ids(int64_t step);

  /// Measures the features if this is the first validation, that of an earlier run included.
  MeasuredWorth after_validation(int64_t step);
  /// Of the final weights, which are those after `step`. Empty if a signal cut it short.
  Worth at_end(int64_t step);
  /// Judges the validation of the final weights, after a run of `step` steps.
  void judge_result(int64_t step, const Metrics& val, const Worth& worth);

 private:
  /// Unless it is empty. Returns whether it warned.
  bool warn_if(const std::string& warning);
  bool warn_if(const Warnings& warnings);
  int64_t step_for_ids(bool has_cause) const;
  std::string rate_cause() const;
  std::vector<std::string> supported_causes() const;
  void judge_ids(const Worth& worth, int64_t step, bool is_final);

  const Run& run_;
  bool checks_;
  WorthRows worth_rows_;
  int64_t window_steps_;
  int64_t first_validation_step_;
  int64_t ids_check_step_ = -1;
  std::optional<Worth> first_worth_;  ///< If it had as many rows as the final one.
  std::optional<LossWatch> loss_watch_;
  StepState watched_;
  bool has_validated_again_ = false;
  bool has_checked_data_ = false;
  bool has_leak_ = false;
  bool explains_loss_ = false;  ///< Whether a warning has said why probabilities will be off.
  bool folds_ids_ = false;
  bool splits_disagree_ = false;
  bool has_warned_of_ids_ = false;
};

}  // namespace hotrow
