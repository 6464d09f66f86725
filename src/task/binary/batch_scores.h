#pragma once

#include "base/console.h"
#include "data/batch.h"
#include "task/binary/score_histogram.h"
#include "task/task.h"

namespace hotrow {

/// Collects the scores of batches, for the metrics of each label: weighted and grouped ones too,
/// where the batches have weights and groups.
class BatchScores final : public Tally {
 public:
  explicit BatchScores(const std::vector<std::string>& labels)
      : labels_(labels),
        plain_(labels.size()),
        weighted_(labels.size()),
        grouped_(labels.size()),
        histograms_(labels.size()) {}

  void add(std::span<const float> logits, const Batch& batch) override;
  Metrics metrics(Job& job) override;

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

/// `split` is "val" or "test".
void print_metrics(const Metrics& metrics, const std::string& split, Console& console);

}  // namespace hotrow
