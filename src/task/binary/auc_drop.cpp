#include "task/binary/auc_drop.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "task/binary/auc.h"

namespace hotrow {
namespace {

/// The logits of one label's negative rows and of its positive ones, in order.
std::array<std::vector<float>, 2> logits_by_class(const ScoredRows& rows, int64_t label) {
  std::array<std::vector<float>, 2> classes;
  for (size_t i = label; i < rows.outputs.size(); i += rows.label_count)
    classes[rows.labels[i] > 0 ? 1 : 0].push_back(rows.outputs[i]);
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

double variance_of_mean_difference(const std::vector<double>& a, const std::vector<double>& b) {
  double sum = 0;
  double squares = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    sum += a[i] - b[i];
    squares += (a[i] - b[i]) * (a[i] - b[i]);
  }
  const auto count = static_cast<double>(a.size());
  // One row says nothing of the spread, which is then taken as the widest.
  return count < 2 ? 1 : std::max(0.0, squares - sum * sum / count) / (count - 1) / count;
}

}  // namespace

std::optional<double> mean_auc(const ScoredRows& rows) {
  double sum = 0;
  int defined = 0;
  for (int64_t label = 0; label < rows.label_count; ++label) {
    ScoreCollector scores;
    for (size_t i = label; i < rows.outputs.size(); i += rows.label_count)
      scores.add({&rows.outputs[i], 1}, {&rows.labels[i], 1});
    const std::optional<double> auc = scores.metrics()[kAuroc];
    sum += auc.value_or(0);
    defined += auc ? 1 : 0;
  }
  if (defined == 0) return std::nullopt;
  return sum / defined;
}

double auc_drop_error(const ScoredRows& before, const ScoredRows& after) {
  double sum = 0;
  int defined = 0;
  for (int64_t label = 0; label < before.label_count; ++label) {
    const auto first = logits_by_class(before, label);
    const auto second = logits_by_class(after, label);
    if (first[0].empty() || first[1].empty()) continue;
    double variance = 0;
    for (const int own : {0, 1}) {
      variance += variance_of_mean_difference(shares_below(first[own], first[1 - own]),
                                              shares_below(second[own], second[1 - own]));
    }
    sum += std::sqrt(variance);
    ++defined;
  }
  return sum / std::max(defined, 1);
}

}  // namespace hotrow
