#include "task/binary/auc.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "dist/job.h"

namespace hotrow {
namespace {

constexpr const char* kAwaited = "the ranks' scores";

/// Billions of rows make more than 2^64 pairs.
using PairCount = __uint128_t;

/// Over all pairs: 2 where the positive scores higher, and 1 for a tie.
PairCount half_wins(std::vector<float>& positives, std::vector<float>& negatives) {
  const hwy::Sorter sort;
  for (std::vector<float>* scores : {&positives, &negatives})
    sort(scores->data(), scores->size(), hwy::SortAscending());
  PairCount count = 0;
  size_t below = 0;
  size_t not_above = 0;
  for (const float score : positives) {
    while (below < negatives.size() && negatives[below] < score) ++below;
    while (not_above < negatives.size() && negatives[not_above] <= score) ++not_above;
    count += below + not_above;
  }
  return count;
}

/// The logits of the negative rows and of the positive ones, in order.
std::array<std::vector<float>, 2> logits_by_class(const ScoredLabel& rows) {
  std::array<std::vector<float>, 2> classes;
  for (size_t i = 0; i < rows.outputs.size(); ++i)
    classes[rows.values[i] > 0 ? 1 : 0].push_back(rows.outputs[i]);
  return classes;
}

/// For each of `logits`, the share of `others` that are below it. A tie counts half.
std::vector<double> shares_below(const std::vector<float>& logits, std::vector<float> others) {
  std::ranges::sort(others);
  std::vector<double> shares;
  shares.reserve(logits.size());
  for (const float logit : logits) {
    const auto tied = std::ranges::equal_range(others, logit);
    shares.push_back((tied.begin() - others.begin() + 0.5 * tied.size()) / others.size());
  }
  return shares;
}

}  // namespace

double auc_drop_error(const ScoredLabel& before, const ScoredLabel& after) {
  const auto first = logits_by_class(before);
  const auto second = logits_by_class(after);
  double variance = 0;
  for (const int own : {0, 1}) {
    variance += variance_of_mean_difference(shares_below(first[own], first[1 - own]),
                                            shares_below(second[own], second[1 - own]));
  }
  return std::sqrt(variance);
}

double probability_of(double logit) {
  return 1 / (1 + std::exp(-logit));
}

double loss_of(double logit, double label) {
  return std::max(logit, 0.0) - logit * label + std::log1p(std::exp(-std::abs(logit)));
}

void ScoreCollector::add(std::span<const float> logits, std::span<const float> labels) {
  for (size_t i = 0; i < logits.size(); ++i) {
    const double logit = logits[i];
    loss_sum_ += loss_of(logit, labels[i]);
    probability_sum_ += probability_of(logit);
    (labels[i] > 0 ? positives_ : negatives_).push_back(logits[i]);
  }
}

Metrics ScoreCollector::metrics() {
  Job alone;
  return metrics(alone);
}

Metrics ScoreCollector::metrics(Job& job) {
  const int64_t positives = job.sum(std::ssize(positives_), kAwaited);
  const int64_t negatives = job.sum(std::ssize(negatives_), kAwaited);
  const int64_t samples = positives + negatives;
  std::optional<double> auroc, logloss, entropy, calibration;
  if (samples > 0) logloss = job.sum(loss_sum_, kAwaited) / samples;
  if (positives > 0) calibration = job.sum(probability_sum_, kAwaited) / positives;
  if (positives > 0 && negatives > 0) {
    // Only the rarer class travels. Each rank pairs all of it with its own rows of the other.
    std::vector<float>& rarer = positives < negatives ? positives_ : negatives_;
    rarer = job.concatenate(std::move(rarer), kAwaited);
    auroc = static_cast<double>(job.sum(half_wins(positives_, negatives_), kAwaited)) /
            (2.0 * positives * negatives);
    const double rate = static_cast<double>(positives) / samples;
    entropy = *logloss / -(rate * std::log(rate) + (1 - rate) * std::log1p(-rate));
  }
  return {
      .samples = samples,
      .figures = {{kAuroc, auroc},
                  {kLogLoss, logloss},
                  {kNormalizedEntropy, entropy},
                  {kCalibration, calibration},
                  {.name = kPositives, .value = positives, .is_count = true, .is_written = false}}};
}

}  // namespace hotrow
