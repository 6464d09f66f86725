#pragma once

#include "train/run.h"

namespace hotrow {

/// Keeps the weights of the epoch that validated best on the disk, beside the checkpoints, so that
/// they take no memory and a resumed run has them too. All ranks call each method together.
class BestEpoch {
 public:
  explicit BestEpoch(const Run& run);
  BestEpoch(const BestEpoch&) = delete;
  ~BestEpoch();

  /// After `epochs` whole epochs, with their validation in `summary`.
  void offer(int64_t epochs, const TrainSummary& summary);
  bool is_out_of_patience(int64_t epochs) const {
    return epochs - epochs_ >= run_.settings.patience;
  }
  /// Puts its weights back in the model, and its figures in `summary`.
  void restore(int64_t epochs, TrainSummary& summary);
  /// Of a run that no checkpoint can continue.
  void remove() const;

 private:
  const Run& run_;
  Path directory_;  ///< Empty where the ranks share none.
  bool is_temporary_;
  int64_t epochs_ = 0;
  double score_ = 0;
  double loss_ = 0;
  std::optional<Metrics> metrics_;  ///< Empty if an earlier run measured them.
};

}  // namespace hotrow
