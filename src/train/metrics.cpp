#include "train/metrics.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "dist/job.h"

namespace hotrow {
namespace {

double area_under_roc(const std::vector<float>& positives, const std::vector<float>& negatives) {
  // Counted in halves, and in 128 bits: billions of rows make more than 2^64 pairs.
  __uint128_t half_wins = 0;
  size_t below = 0;
  size_t not_above = 0;
  for (const float score : positives) {
    while (below < negatives.size() && negatives[below] < score) ++below;
    while (not_above < negatives.size() && negatives[not_above] <= score) ++not_above;
    half_wins += below + not_above;
  }
  return static_cast<double>(half_wins) / (2.0 * positives.size() * negatives.size());
}

/// On rank 0, all ranks' values end to end.
template <class T>
std::vector<T> gather_values(Job& job, std::vector<T> own) {
  std::string bytes(reinterpret_cast<const char*>(own.data()), own.size() * sizeof(T));
  own = {};
  for (const std::string& part : job.gather(std::move(bytes), "the ranks' scores")) {
    const size_t before = own.size();
    own.resize(before + part.size() / sizeof(T));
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
  Metrics result{std::ssize(positives_) + std::ssize(negatives_), std::ssize(positives_)};
  if (result.samples > 0) result.logloss = loss_sum_ / result.samples;
  if (!positives_.empty()) result.calibration = probability_sum_ / result.positives;
  if (positives_.empty() || negatives_.empty()) return result;

  const hwy::Sorter sort;
  for (std::vector<float>* scores : {&positives_, &negatives_})
    sort(scores->data(), scores->size(), hwy::SortAscending());
  result.auroc = area_under_roc(positives_, negatives_);
  const double rate = static_cast<double>(result.positives) / result.samples;
  result.normalized_entropy =
      *result.logloss / -(rate * std::log(rate) + (1 - rate) * std::log1p(-rate));
  return result;
}

Metrics ScoreCollector::metrics(Job& job) {
  if (job.is_alone()) return metrics();
  for (std::vector<float>* scores : {&positives_, &negatives_})
    *scores = gather_values(job, std::move(*scores));
  for (double* sum : {&loss_sum_, &probability_sum_}) {
    const std::vector<double> sums = gather_values(job, std::vector{*sum});
    *sum = std::accumulate(sums.begin(), sums.end(), 0.0);
  }
  auto bytes = std::bit_cast<std::array<char, sizeof(Metrics)>>(metrics());
  std::ranges::copy(job.broadcast({bytes.begin(), bytes.end()}, "the AUC"), bytes.begin());
  return std::bit_cast<Metrics>(bytes);
}

}  // namespace hotrow
