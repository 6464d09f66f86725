// Labels of 0 or 1, or soft ones between. They are predicted as probabilities.

#include <fmt/format.h>

#include "base/onnx_graph.h"
#include "base/text.h"
#include "data/table/cell.h"
#include "task/binary/binary_tally.h"
#include "task/rates.h"

namespace hotrow {
namespace {

class BinaryTask final : public Task {
 public:
  using Task::Task;

  std::optional<double> read(const Cell& cell,
                             absl::FunctionRef<std::string()> word) const override {
    if (!label.words.empty()) {
      const auto found = std::ranges::find(label.words, word());
      if (found == label.words.end()) return std::nullopt;
      return found - label.words.begin();
    }
    if (cell.is_number() && (cell.number == 0 || cell.number == 1)) return cell.number == 1 ? 1 : 0;
    if (label.is_soft && cell.is_number() && cell.number > 0 && cell.number < 1) return cell.number;
    return truth_of(word());
  }

  std::string refusal() const override {
    if (label.is_soft) return "is not a label. Use a number from 0 to 1.";
    return fmt::format(
        "is not a label. Use {}. If the label has other values on purpose, train with --task.",
        label.words.empty() ? "0, 1, true or false"
                            : quote(label.words[1]) + " or " + quote(label.words[0]));
  }

  std::string describe() const override {
    if (label.is_soft) return " (binary, with soft labels from 0 to 1)";
    if (label.words.empty()) return " (binary)";
    return fmt::format(" (1 for {}, 0 for {}; binary)", quote(label.words[1]),
                       quote(label.words[0]));
  }

  Label fitted(std::span<const double> values, std::span<const double> weights,
               bool /*keeps_scale*/) const override {
    double positives = 1, negatives = 1;
    for (size_t i = 0; i < values.size(); ++i) {
      positives += weights[i] * values[i];
      negatives += weights[i] * (1 - values[i]);
    }
    Label result = label;
    result.first_outputs = {static_cast<float>(std::log(positives / negatives))};
    return result;
  }

  LossTerm loss() const override { return {LossKind::kLogistic}; }
  float target(float value, int64_t /*output*/) const override { return value; }

  void predict(const float* outputs, double* predictions) const override {
    *predictions = probability_of(*outputs);
  }

  void add_onnx_outputs(OnnxGraph& graph, const std::string& outputs) const override {
    const auto logit = graph.op("Gather", {outputs, graph.integer(0)}, {{"axis", 1}});
    // ONNX Runtime's Sigmoid is off by up to 1e-7, which is too much for the rare click.
    const auto odds_against = graph.op("Exp", {graph.op("Neg", {logit})});
    graph.output(name, graph.op("Reciprocal", {graph.op("Add", {odds_against, graph.float32(1)})}),
                 "The probability that this label is 1.");
    graph.late_output(name + "_logit", logit, "The logarithm of its odds.");
  }

  std::unique_ptr<Tally> tally() const override {
    return std::make_unique<BinaryTally>(label.is_soft);
  }
  std::string summarize(const Metrics& metrics) const override {
    return fmt::format("AUC {}; log loss {}; calibration {}", rounded(metrics[kAuroc]),
                       rounded(metrics[kLogLoss]), rounded(metrics[kCalibration]));
  }
  Headline headline(const Metrics& metrics) const override {
    return label.is_soft
               ? Task::headline(metrics)
               : Headline{"AUC", metrics[metrics[kWeightedAuroc] ? kWeightedAuroc : kAuroc], true};
  }
  std::optional<double> gain(float value) const override { return value; }

  Standing standing(const Metrics& val) const override {
    // An order of rows says too little about soft labels.
    if (label.is_soft) return standing_by_loss(val);
    return {val[kWeightedAuroc].value_or(val[kAuroc].value_or(0)), *val[kLoss]};
  }

  const char* score_name() const override { return label.is_soft ? Task::score_name() : "AUC"; }
  std::optional<double> score(const ScoredLabel& rows) const override {
    if (label.is_soft) return Task::score(rows);
    ScoreCollector scores;
    scores.add(rows.outputs, rows.values);
    return scores.metrics()[kAuroc];
  }
  double drop_error(const ScoredLabel& before, const ScoredLabel& after) const override {
    return label.is_soft ? Task::drop_error(before, after) : auc_drop_error(before, after);
  }

  double constant_loss(const LabelValues& rows) const override {
    // A label too rare for the sample still has some loss.
    std::array<double, 2> amounts = {1, 1};
    for (size_t i = 0; i < rows.values.size(); ++i) {
      amounts[0] += rows.weights[i] * (1 - rows.values[i]);
      amounts[1] += rows.weights[i] * rows.values[i];
    }
    return entropy_of(amounts);
  }

  std::vector<int> classes_of(const LabelValues& rows) const override {
    std::vector<int> classes(rows.values.size());
    std::ranges::transform(rows.values, classes.begin(), [](float value) { return value > 0.5F; });
    return classes;
  }

  std::optional<Finding> compare(const LabelValues& train, const LabelValues& other,
                                 const std::string& split) const override {
    std::optional<Finding> finding = compare_rates(*this, 0, "1", train, other, split);
    if (finding) {
      finding->advice +=
          " To train on fewer negatives, give all rows and --undersampling_rate, which corrects "
          "for it.";
    }
    return finding;
  }

  std::string perfection(const Metrics& val, double best_worth) const override {
    constexpr double kFewestOfEachLabel = 50;
    // Many features together honestly reach 0.995 on some labels, but one alone does not.
    const double too_good = best_worth > 0.3 ? 0.99 : 0.999;
    if (val[kAuroc] < too_good ||
        std::min(*val[kPositives], val.samples - *val[kPositives]) < kFewestOfEachLabel)
      return "";
    return fmt::format("AUC {:.5f}", *val[kAuroc]);
  }

  std::optional<Finding> check_calibration(const Metrics& val) const override {
    constexpr double kWorstOddsRatio = 1.6;
    constexpr double kStandardErrors = 4;
    // Weights ask for other probabilities than those of the rows as they are.
    if (!val[kAuroc] || std::abs(*val[kLoss] / *val[kLogLoss] - 1) > 1e-4) return std::nullopt;
    const double real = *val[kPositives] / val.samples;
    const double predicted = *val[kCalibration] * real;
    const double gap = std::abs(std::log(predicted / real * (1 - real) / (1 - predicted)));
    if (gap < std::log(kWorstOddsRatio) ||
        gap < kStandardErrors / std::sqrt(*val[kPositives] * (1 - real)))
      return std::nullopt;
    return Finding{
        "the model is badly calibrated on the validation rows",
        fmt::format("{} ({:.3g}% predicted, {:.3g}% real)", quote(name), 100 * predicted,
                    100 * real),
        "Its scores may rank well, but are not probabilities. The usual causes are a label rate "
        "that differs between the splits, training rows in the order of their labels, too few "
        "steps, and too high a --learning_rate."};
  }
};

}  // namespace

std::unique_ptr<Task> binary_task(std::string name, Label label) {
  return std::make_unique<BinaryTask>(std::move(name), std::move(label));
}

}  // namespace hotrow
