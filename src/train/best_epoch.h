#pragma once

#include "train/run.h"
#include "train/shared_scratch.h"

namespace hotrow {

/// Keeps the weights of the epoch that validated best on the disk, so that they take no memory.
/// Each checkpoint gets a copy. All ranks call each method together.
class BestEpoch {
 public:
  /// `start` is the directory of the checkpoint, if the run is resumed.
  BestEpoch(const Run& run, const Path& start);
  /// Keeps the weights in this directory, which the caller removes.
  BestEpoch(const Path& directory, const Run& run) : run_(run), directory_(directory) {}

  /// Empty until there is a best epoch.
  Path directory() const { return epochs_ > 0 ? directory_ : Path(); }

  /// After `epochs` whole epochs, with their validation in `summary`.
  void offer(int64_t epochs, const TrainSummary& summary);
  bool is_out_of_patience(int64_t epochs, const Metrics& val) const;
  /// How often the learning rate has been halved, after so many epochs and their offers.
  int halvings(int64_t epochs) const;
  /// The same for the best epoch itself.
  int halvings() const { return halvings_; }
  /// Puts its weights back in the model, and its figures in `summary`.
  void restore(int64_t epochs, TrainSummary& summary);
  /// Of a run that no checkpoint can continue.
  void remove() const;

 private:
  void resume_from(const Path& checkpoint);

  const Run& run_;
  Path directory_;  ///< Empty where the ranks share none.
  std::optional<SharedScratch> temporary_;
  int64_t epochs_ = 0;
  int halvings_ = 0;  ///< In the best epoch.
  Labels::Standing standing_;
  std::optional<Metrics> metrics_;  ///< Empty if an earlier run measured them.
};

}  // namespace hotrow
