#pragma once

#include <span>

#include "task/task.h"

namespace hotrow {

// The names of a binary label's figures.
constexpr const char* kAuroc = "auroc";
constexpr const char* kWeightedAuroc = "weighted_auroc";
constexpr const char* kPositives = "positives";

double probability_of(double logit);
double loss_of(double logit, double label);

/// DeLong's standard error of the difference between the AUCs of two scorings of the same rows,
/// which have labels of both kinds.
double auc_drop_error(const ScoredLabel& before, const ScoredLabel& after);

/// Keeps every score, four bytes each, so that the AUC is exact.
class ScoreCollector {
 public:
  /// Logits must not be NaN.
  void add(std::span<const float> logits, std::span<const float> labels);
  /// The AUC ranks logits, which tie less often than probabilities. A tie counts half.
  Metrics metrics();
  /// The same over all ranks' scores. They all call it, once, and all get the result.
  Metrics metrics(Job& job);

 private:
  std::vector<float> positives_;
  std::vector<float> negatives_;
  double loss_sum_ = 0;
  double probability_sum_ = 0;
};

}  // namespace hotrow
