#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace hotrow {

class Job;

/// Rows whose scores lie close together.
struct ScoreBand {
  int64_t rows = 0;
  int64_t positives = 0;
  double probability_sum = 0;

  void operator+=(const ScoreBand& other) {
    rows += other.rows;
    positives += other.positives;
    probability_sum += other.probability_sum;
  }
};

/// A figure that the labels do not define, such as the AUC of one class, is empty.
struct Metrics {
  int64_t samples = 0;
  int64_t positives = 0;
  std::optional<double> auroc;
  std::optional<double> logloss;
  std::optional<double> normalized_entropy;  ///< Log loss over that of predicting the click rate.
  std::optional<double> calibration;         ///< Predicted clicks over real ones.
  std::optional<double> weighted_auroc, weighted_logloss;
  /// The mean of the AUCs within groups, each counting as often as it has rows.
  std::optional<double> grouped_auroc;
  std::optional<int64_t> groups;  ///< With rows of both labels. Empty without a group column.
  std::string label;
  /// With several labels, each one's figures. Those above are then their means.
  std::vector<Metrics> labels;
  std::optional<double> accuracy;  ///< Of predicting a click above the probability 0.5.
  std::vector<ScoreBand> bands;    ///< Ascending, and of about equal size. Empty for the means.
};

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
