#include "quality/label_checks.h"

#include <fmt/format.h>

#include <cmath>

#include "base/text.h"

namespace hotrow {
namespace {

/// Half a row of each kind is added, so that the odds are finite.
struct LabelOdds {
  double positives = 0.5;
  double negatives = 0.5;
  double log_variance = 0;

  LabelOdds(const RowSample& sample, int64_t label, double undersampling_rate) {
    double mean_weight = 0;
    for (int64_t row = 0; row < sample.rows(); ++row)
      mean_weight += 1.0 * sample.weight(row) / sample.rows();
    double positive_squares = 0.5;
    double negative_squares = 0.5;
    for (int64_t row = 0; row < sample.rows() && mean_weight > 0; ++row) {
      const bool is_positive = sample.label(row, label) > 0;
      const double weight =
          sample.weight(row) / mean_weight / (sample.label(row, 0) > 0 ? 1 : undersampling_rate);
      (is_positive ? positives : negatives) += weight;
      (is_positive ? positive_squares : negative_squares) += weight * weight;
    }
    // Neighbours are neither independent nor all alike, so a run counts as something between.
    log_variance =
        (positive_squares / (positives * positives) + negative_squares / (negatives * negatives)) *
        std::sqrt(sample.run_rows());
  }

  double log() const { return std::log(positives / negatives); }
  double percent() const { return 100 * (positives - 0.5) / (positives + negatives - 1); }
};

}  // namespace

double base_loss(const RowSample& train) {
  double sum = 0;
  for (int64_t label = 0; label < train.label_count(); ++label) {
    // A label too rare for the sample still has some loss.
    double positives = 1;
    double all = 2;
    for (int64_t row = 0; row < train.rows(); ++row) {
      positives += train.weight(row) * train.label(row, label);
      all += train.weight(row);
    }
    const double rate = positives / all;
    sum -= rate * std::log(rate) + (1 - rate) * std::log1p(-rate);
  }
  return sum / train.label_count();
}

std::string check_label_rates(const RowSample& train, double undersampling_rate,
                              const RowSample& other, const std::string& split,
                              const Schema& schema) {
  constexpr double kSharpOddsRatio = 2;
  constexpr double kStandardErrors = 4;
  std::string list;
  for (int64_t label = 0; label < train.label_count(); ++label) {
    const LabelOdds trained(train, label, undersampling_rate);
    const LabelOdds judged(other, label, 1);
    const double gap = std::abs(trained.log() - judged.log());
    if (gap < std::log(kSharpOddsRatio) ||
        gap < kStandardErrors * std::sqrt(trained.log_variance + judged.log_variance))
      continue;
    list +=
        fmt::format("{}{} is 1 in {:.3g}% of training rows{} and {:.3g}% of {} rows",
                    list.empty() ? "" : "; ", quote(schema.labels[label]), trained.percent(),
                    undersampling_rate < 1 ? " before undersampling" : "", judged.percent(), split);
  }
  if (list.empty()) return "";
  return fmt::format(
      "the label rate differs sharply between the splits, so probabilities will be off: {}. Check "
      "that both were labelled and sampled alike. To train on fewer negatives, give all rows and "
      "--undersampling_rate, which corrects for it.",
      list);
}

}  // namespace hotrow
