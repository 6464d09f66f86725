#pragma once

#include "task/binary/auc.h"
#include "task/score_histogram.h"

namespace hotrow {

/// A binary label's figures: weighted ones too, where the rows have weights.
class BinaryTally final : public Tally {
 public:
  explicit BinaryTally(bool is_soft) : is_soft_(is_soft) {}

  void add(const ScoredRow& row) override;
  Metrics metrics(Job& job) override;

  struct Score {
    float logit, label, weight;
  };

 private:
  bool is_soft_;
  ScoreCollector hard_;
  std::vector<Score> soft_, weighted_;
  ScoreHistogram histogram_;
  int64_t right_ = 0;
};

}  // namespace hotrow
