#pragma once

#include <algorithm>
#include <cmath>

#include "base/console.h"
#include "data/batch.h"
#include "task/binary/score_histogram.h"

namespace hotrow {

/// Collects the scores of batches, for the metrics of each label: weighted and grouped ones too,
/// where the batches have weights and groups.
class BatchScores {
 public:
  explicit BatchScores(const std::vector<std::string>& labels)
      : labels_(labels),
        plain_(labels.size()),
        weighted_(labels.size()),
        grouped_(labels.size()),
        histograms_(labels.size()) {}

  /// `logits` is [rows, labels], with no NaN.
  void add(std::span<const float> logits, const Batch& batch);
  /// Over all ranks. They all call it, once, and all get the result.
  Metrics metrics(Job& job);

  struct Score {
    int64_t group;
    float logit;
    float label;
    double weight;
  };

 private:
  std::vector<std::string> labels_;
  std::vector<ScoreCollector> plain_;
  std::vector<std::vector<Score>> weighted_, grouped_;
  std::vector<ScoreHistogram> histograms_;
};

inline auto first_not_finite(const std::vector<float>& logits) {
  return std::ranges::find_if(logits, [](float logit) { return !std::isfinite(logit); });
}

/// `split` is "val" or "test".
void print_metrics(const Metrics& metrics, const std::string& split, Console& console);

}  // namespace hotrow
