#include "task/binary/binary_tally.h"

#include <tuple>

#include "dist/job.h"
#include "task/ranking.h"
#include "task/rates.h"

namespace hotrow {
namespace {

/// Of all ranks' scores, with their weights.
struct ScoreSums {
  ScoreSums(std::vector<BinaryTally::Score> scores, Job& job) {
    scores = job.concatenate(std::move(scores), "the ranks' scores");
    // By every field, so that sums do not depend on the ranks' order.
    std::ranges::sort(scores, {}, [](const BinaryTally::Score& score) {
      return std::tie(score.logit, score.label, score.weight);
    });
    for (const auto [logit, label, row_weight] : scores) {
      auc.add(logit, label, row_weight);
      weight += row_weight;
      loss += row_weight * loss_of(logit, label);
      positives += double{row_weight} * label;
      predicted += row_weight * probability_of(logit);
    }
  }

  double entropy() const { return entropy_of(std::array{positives, weight - positives}); }

  AucSum auc;
  double weight = 0, loss = 0, positives = 0, predicted = 0;
};

Metrics soft_metrics(const ScoreSums& sums) {
  return {.samples = std::llround(sums.weight),
          .figures = {{kAuroc, sums.auc.auc()},
                      {kLogLoss, ratio(sums.loss, sums.weight)},
                      {kNormalizedEntropy, ratio(sums.loss, sums.weight * sums.entropy())},
                      {kCalibration, ratio(sums.predicted, sums.positives)},
                      {.name = kPositives, .value = sums.positives, .is_written = false}}};
}

}  // namespace

void BinaryTally::add(const ScoredRow& row) {
  const float logit = *row.outputs;
  if (is_soft_) {
    soft_.push_back({logit, row.value, 1});
  } else {
    hard_.add({&logit, 1}, {&row.value, 1});
  }
  histogram_.add(logit, row.value, probability_of(logit));
  right_ += (logit > 0) == (row.value > 0.5F) ? 1 : 0;
  if (row.weight) weighted_.push_back({logit, row.value, *row.weight});
}

Metrics BinaryTally::metrics(Job& job) {
  Metrics metrics = is_soft_ ? soft_metrics({std::move(soft_), job}) : hard_.metrics(job);
  metrics.bands = histogram_.bands(job);
  const auto add_unwritten = [&](const char* name, std::optional<double> value) {
    metrics.figures.push_back({.name = name, .value = value, .is_written = false});
  };
  add_unwritten(kAccuracy, ratio(job.sum(right_, "the ranks' scores"), metrics.samples));
  const ScoreSums weighted(std::move(weighted_), job);
  if (weighted.weight > 0) {
    metrics.figures.push_back({kWeightedAuroc, weighted.auc.auc()});
    metrics.figures.push_back({kWeightedLogLoss, weighted.loss / weighted.weight});
  }
  const double positives = *metrics[kPositives];
  add_unwritten(kLoss, metrics[weighted.weight > 0 ? kWeightedLogLoss : kLogLoss]);
  add_unwritten(kConstantLoss, weighted.weight > 0 ? weighted.entropy()
                                                   : entropy_of(std::array{
                                                         positives, metrics.samples - positives}));
  return metrics;
}

}  // namespace hotrow
