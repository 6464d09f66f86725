#include "train/metrics.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dist/job.h"

namespace hotrow {
namespace {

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

/// All ranks' values end to end.
template <class T>
std::vector<T> of_all_ranks(Job& job, std::vector<T> own) {
  if (job.is_alone()) return own;
  const std::string bytes(reinterpret_cast<const char*>(own.data()), own.size() * sizeof(T));
  own.clear();
  for (const std::string& part : job.all_gather(bytes, "the ranks' scores")) {
    const size_t before = own.size();
    own.resize(before + part.size() / sizeof(T));
    std::ranges::copy(part, reinterpret_cast<char*>(own.data() + before));
  }
  return own;
}

template <class T>
T sum_over_ranks(Job& job, T own) {
  const std::vector<T> all = of_all_ranks(job, std::vector{own});
  return std::accumulate(all.begin(), all.end(), T{});
}

}  // namespace

void ScoreCollector::add(std::span<const float> logits, std::span<const float> labels) {
  for (size_t i = 0; i < logits.size(); ++i) {
    const double logit = logits[i];
    const double odds = std::exp(-std::abs(logit));
    loss_sum_ += std::max(logit, 0.0) - logit * labels[i] + std::log1p(odds);
    probability_sum_ += (logit >= 0 ? 1 : odds) / (1 + odds);
    (labels[i] > 0 ? positives_ : negatives_).push_back(logits[i]);
  }
}

Metrics ScoreCollector::metrics() {
  Job alone;
  return metrics(alone);
}

Metrics ScoreCollector::metrics(Job& job) {
  const int64_t positives = sum_over_ranks(job, std::ssize(positives_));
  const int64_t negatives = sum_over_ranks(job, std::ssize(negatives_));
  Metrics result{positives + negatives, positives};
  if (result.samples == 0) return result;
  const double logloss = sum_over_ranks(job, loss_sum_) / result.samples;
  result.logloss = logloss;
  if (positives > 0) result.calibration = sum_over_ranks(job, probability_sum_) / positives;
  if (positives == 0 || negatives == 0) return result;

  // Only the rarer class travels. Each rank pairs all of it with its own rows of the other.
  std::vector<float>& rarer = positives < negatives ? positives_ : negatives_;
  rarer = of_all_ranks(job, std::move(rarer));
  result.auroc = static_cast<double>(sum_over_ranks(job, half_wins(positives_, negatives_))) /
                 (2.0 * positives * negatives);
  const double rate = static_cast<double>(positives) / result.samples;
  result.normalized_entropy = logloss / -(rate * std::log(rate) + (1 - rate) * std::log1p(-rate));
  return result;
}

}  // namespace hotrow
