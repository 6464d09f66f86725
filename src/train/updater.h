#pragma once

#include "train/run.h"

namespace hotrow {

/// What an update does with the model that it starts from: it takes its weights, and in the end
/// competes with it. All ranks call each method together.
class Updater {
 public:
  /// Both must outlive it. It leaves the model with the starting weights, and validates those.
  Updater(const Run& run, const StartingPoint& start);

  /// Gives a model that was saved without its optimiser's state one that suits its weights.
  void estimate_optimizer_state();
  /// After training. Says how the two compare, and returns whether the update is to be saved. If
  /// not, the starting model is back, and `summary` has its validation.
  bool judge(TrainSummary& summary);
  /// Of the starting model, for the run's columns.
  const std::shared_ptr<IdStatistics>& statistics() const { return statistics_; }

 private:
  void carry();
  /// Why the held-out rows cannot vouch for the update, or "".
  std::string doubt(const Metrics& of_update) const;
  /// On as many validation rows as are worth holding.
  std::optional<ScoredRows> scored_rows(Pass pass) const;

  const Run& run_;
  const StartingPoint& start_;
  bool has_optimizer_state_;
  std::shared_ptr<IdStatistics> statistics_;
  std::optional<Metrics> metrics_;
  std::optional<ScoredRows> rows_;
};

}  // namespace hotrow
