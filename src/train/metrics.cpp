#include "train/metrics.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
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

/// All ranks' scores end to end.
std::vector<float> of_all_ranks(Job& job, std::vector<float> own) {
  if (job.is_alone()) return own;
  const std::string bytes(reinterpret_cast<const char*>(own.data()), own.size() * sizeof(float));
  own.clear();
  for (const std::string& part : job.all_gather(bytes, kAwaited)) {
    const size_t before = own.size();
    own.resize(before + part.size() / sizeof(float));
    std::ranges::copy(part, reinterpret_cast<char*>(own.data() + before));
  }
  return own;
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
  const int64_t positives = job.sum(std::ssize(positives_), kAwaited);
  const int64_t negatives = job.sum(std::ssize(negatives_), kAwaited);
  Metrics result{positives + negatives, positives};
  if (result.samples == 0) return result;
  const double logloss = job.sum(loss_sum_, kAwaited) / result.samples;
  result.logloss = logloss;
  if (positives > 0) result.calibration = job.sum(probability_sum_, kAwaited) / positives;
  if (positives == 0 || negatives == 0) return result;

  // Only the rarer class travels. Each rank pairs all of it with its own rows of the other.
  std::vector<float>& rarer = positives < negatives ? positives_ : negatives_;
  rarer = of_all_ranks(job, std::move(rarer));
  result.auroc = static_cast<double>(job.sum(half_wins(positives_, negatives_), kAwaited)) /
                 (2.0 * positives * negatives);
  const double rate = static_cast<double>(positives) / result.samples;
  result.normalized_entropy = logloss / -(rate * std::log(rate) + (1 - rate) * std::log1p(-rate));
  return result;
}

}  // namespace hotrow
