#include "task/rates.h"

#include <fmt/format.h>

#include <numeric>

#include "base/text.h"

namespace hotrow {
namespace {

/// Half a row of each kind is added, so that the odds are finite.
struct LabelOdds {
  double positives = 0.5;
  double negatives = 0.5;
  double log_variance = 0;

  LabelOdds(const Task& task, int64_t output, const LabelValues& rows) {
    double positive_squares = 0.5;
    double negative_squares = 0.5;
    for (size_t row = 0; row < rows.values.size(); ++row) {
      const double weight = rows.weights[row];
      const double target = task.target(rows.values[row], output);
      positives += weight * target;
      negatives += weight * (1 - target);
      positive_squares += weight * weight * target;
      negative_squares += weight * weight * (1 - target);
    }
    log_variance =
        (positive_squares / (positives * positives) + negative_squares / (negatives * negatives)) *
        rows.dependence;
  }

  double log() const { return std::log(positives / negatives); }
  double percent() const { return 100 * (positives - 0.5) / (positives + negatives - 1); }
};

}  // namespace

std::optional<Finding> compare_rates(const Task& task, int64_t output, const std::string& value,
                                     const LabelValues& train, const LabelValues& other,
                                     const std::string& split) {
  constexpr double kSharpOddsRatio = 2;
  constexpr double kStandardErrors = 4;
  const LabelOdds trained(task, output, train);
  const LabelOdds judged(task, output, other);
  const double gap = std::abs(trained.log() - judged.log());
  if (gap < std::log(kSharpOddsRatio) ||
      gap < kStandardErrors * std::sqrt(trained.log_variance + judged.log_variance))
    return std::nullopt;
  return Finding{"the label rate differs sharply between the splits, so probabilities will be off",
                 fmt::format("{} is {} in {:.3g}% of training rows and {:.3g}% of {} rows",
                             quote(task.name), value, trained.percent(), judged.percent(), split),
                 "Check that both were labelled and sampled alike."};
}

double entropy_of(std::span<const double> amounts) {
  const double all = std::accumulate(amounts.begin(), amounts.end(), 0.0);
  double entropy = 0;
  for (const double amount : amounts) {
    if (amount > 0) entropy -= amount / all * std::log(amount / all);
  }
  return entropy;
}

}  // namespace hotrow
