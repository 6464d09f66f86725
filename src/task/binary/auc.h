#pragma once

#include <span>

#include "task/metrics.h"

namespace hotrow {

class Job;

// The names of a binary label's figures.
constexpr const char* kAuroc = "auroc";
constexpr const char* kLogLoss = "logloss";
/// Log loss over that of predicting the label's rate.
constexpr const char* kNormalizedEntropy = "normalized_entropy";
/// Predicted positives over real ones.
constexpr const char* kCalibration = "calibration";
constexpr const char* kWeightedAuroc = "weighted_auroc";
constexpr const char* kWeightedLogLoss = "weighted_logloss";
/// The mean of the AUCs within groups, each counting as often as it has rows.
constexpr const char* kGroupedAuroc = "grouped_auroc";
/// Those with rows of both labels.
constexpr const char* kGroups = "groups";
constexpr const char* kPositives = "positives";
/// Of predicting 1 above the probability 0.5.
constexpr const char* kAccuracy = "accuracy";

double probability_of(double logit);
double loss_of(double logit, double label);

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
