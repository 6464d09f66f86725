#include "task/binary/label_checks.h"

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

/// "'a' (figures), 'b' (figures)", for the labels that `figures_of` gives any.
template <class Figures>
std::string list_labels(const Metrics& val, const Figures& figures_of) {
  std::vector<std::string> items;
  for (const Metrics& one : val.labels.empty() ? std::span(&val, 1) : val.labels) {
    if (!one[kAuroc]) continue;
    if (const std::string figures = figures_of(one); !figures.empty())
      items.push_back(fmt::format("{} ({})", quote(one.label), figures));
  }
  return list_some(items, 10);
}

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

std::string check_against_constant(const Metrics& val, std::optional<double> weighted_base_loss) {
  const auto figures_of = [&](double loss, double base_loss) -> std::string {
    // A model with nothing to learn is a little worse than the constant, by chance.
    constexpr double kLeastRatio = 1.02;
    constexpr double kLeastTotalExcess = 10;
    if (loss < kLeastRatio * base_loss || (loss - base_loss) * val.samples < kLeastTotalExcess)
      return "";
    return fmt::format("log loss {:.4f} against {:.4f}", loss, base_loss);
  };
  const std::string list =
      weighted_base_loss
          ? figures_of(*val[kWeightedLogLoss], *weighted_base_loss)
          : list_labels(val, [&](const Metrics& one) {
              return figures_of(*one[kLogLoss], *one[kLogLoss] / *one[kNormalizedEntropy]);
            });
  if (list.empty()) return "";
  return fmt::format(
      "the model is worse than a constant, the label rate, on the validation rows: {}. The usual "
      "causes are too many epochs (leave --epochs out to keep the best), too high a "
      "--learning_rate, and validation rows that are unlike the training rows.",
      list);
}

std::string check_calibration(const Metrics& val) {
  const std::string list = list_labels(val, [](const Metrics& one) -> std::string {
    constexpr double kWorstOddsRatio = 1.6;
    constexpr double kStandardErrors = 4;
    const double real = *one[kPositives] / one.samples;
    const double predicted = *one[kCalibration] * real;
    const double gap = std::abs(std::log(predicted / real * (1 - real) / (1 - predicted)));
    if (gap < std::log(kWorstOddsRatio) ||
        gap < kStandardErrors / std::sqrt(*one[kPositives] * (1 - real)))
      return "";
    return fmt::format("{:.3g}% predicted, {:.3g}% real", 100 * predicted, 100 * real);
  });
  if (list.empty()) return "";
  return fmt::format(
      "the model is badly calibrated on the validation rows: {}. Its scores may rank well, but are "
      "not probabilities. The usual causes are a label rate that differs between the splits, "
      "training rows in the order of their labels, too few steps, and too high a --learning_rate.",
      list);
}

std::string check_perfection(const Metrics& val, const std::string& best_feature,
                             double best_worth) {
  // Many features together honestly reach 0.995 on some labels, but one alone does not.
  const double too_good = best_worth > 0.3 ? 0.99 : 0.999;
  const std::string list = list_labels(val, [&](const Metrics& one) -> std::string {
    constexpr double kFewestOfEachLabel = 50;
    if (*one[kAuroc] < too_good ||
        std::min(*one[kPositives], one.samples - *one[kPositives]) < kFewestOfEachLabel)
      return "";
    return fmt::format("AUC {:.5f}", *one[kAuroc]);
  });
  if (list.empty()) return "";
  return fmt::format(
      "the features seem to give the label away, since validation is all but perfect: {}.{} If a "
      "feature is known only after the outcome, the model will fail in use: leave it out with "
      "--ignore. Otherwise check that the validation rows are not among the training rows.",
      list, best_feature.empty() ? "" : " The model leans most on " + quote(best_feature) + ".");
}

}  // namespace hotrow
