#include <fmt/format.h>

#include "base/error.h"
#include "base/onnx_graph.h"
#include "base/text.h"
#include "data/table/cell.h"
#include "data/table/table_file.h"
#include "task/binary/auc_drop.h"
#include "task/binary/batch_scores.h"
#include "task/binary/label_checks.h"
#include "task/binary/leaks.h"

namespace hotrow {
namespace {

class BinaryTask final : public Task {
 public:
  LabelWords choose_words(const LabelSurvey& survey, const LabelWords& named) const override {
    LabelWords words;
    words.reserve(survey.word_counts.size());
    for (const auto& [word, count] : survey.word_counts) words.push_back(word);
    const auto count_of = [&](const std::string& word) { return survey.word_counts.at(word); };
    std::ranges::stable_sort(words, std::greater(), count_of);
    const auto refuse = [&](const char* cause) {
      return DataError("{} has {}{}. {}", survey.place, words.empty() ? "no values" : "the values ",
                       list_names(words, 5), cause);
    };
    if (words.size() < 2) throw refuse("Training needs rows of two kinds.");
    // Any beyond the two commonest are bad rows, unless they are many.
    const int64_t others = survey.values - count_of(words[0]) - count_of(words[1]);
    if (others > std::max<int64_t>(2, survey.values / 10))
      throw refuse("A label has two: make it 0 or 1.");
    for (const std::string& word : named) {
      if (word == words[0] || word == words[1]) return {words[word == words[0] ? 1 : 0], word};
    }
    const auto is_truth = [](const std::string& word) { return truth_of(word).has_value(); };
    if (is_truth(words[0]) && std::ranges::count_if(words, is_truth) > 1) return {};
    throw refuse("Say which of them is the positive one with --positive_label.");
  }

  bool is_named_by(const LabelWords& words, const std::string& word) const override {
    return words.empty() ? truth_of(word) == 1 : words[1] == word;
  }

  std::optional<float> read_label(const Cell& cell, absl::FunctionRef<std::string()> word,
                                  const LabelWords& words) const override {
    if (words.empty() && cell.is_number() && (cell.number == 0 || cell.number == 1))
      return cell.number == 1 ? 1 : 0;
    if (words.empty()) return truth_of(word());
    const auto found = std::ranges::find(words, word());
    if (found == words.end()) return std::nullopt;
    return found - words.begin();
  }

  std::string allowed_labels(const LabelWords& words) const override {
    return words.empty() ? "0, 1, true or false" : quote(words[1]) + " or " + quote(words[0]);
  }

  std::string describe(const LabelWords& words) const override {
    if (words.empty()) return "";
    return fmt::format(" (1 for {}, 0 for {})", quote(words[1]), quote(words[0]));
  }

  LossKind loss() const override { return LossKind::kLogistic; }
  bool is_undersampled(float label) const override { return label == 0; }
  double output_shift(double undersampling_rate) const override {
    return std::log(1 / undersampling_rate);
  }

  double prediction(double output) const override { return probability_of(output); }

  void add_onnx_outputs(OnnxGraph& graph, const std::string& outputs,
                        const std::vector<std::string>& labels) const override {
    // ONNX Runtime's Sigmoid is off by up to 1e-7, which is too much for the rare click.
    const auto odds_against = graph.op("Exp", {graph.op("Neg", {outputs})});
    const auto probabilities =
        graph.op("Reciprocal", {graph.op("Add", {odds_against, graph.float32(1)})});
    const auto add = [&](const OnnxGraph::Value& all, const char* suffix, const char* what) {
      for (int64_t i = 0; i < std::ssize(labels); ++i) {
        graph.output(labels[i] + suffix, graph.op("Gather", {all, graph.integer(i)}, {{"axis", 1}}),
                     what);
      }
    };
    add(probabilities, "", "The probability that this label is 1.");
    add(outputs, "_logit", "The logarithm of its odds.");
  }

  std::unique_ptr<Tally> tally(const std::vector<std::string>& labels) const override {
    return std::make_unique<BatchScores>(labels);
  }
  Metrics unmeasured() const override { return ScoreCollector().metrics(); }
  void print(const Metrics& metrics, const std::string& split, Console& console) const override {
    print_metrics(metrics, split, console);
  }

  Standing standing(const Metrics& val) const override {
    return {val[kWeightedAuroc].value_or(val[kAuroc].value_or(0)),
            val[kWeightedLogLoss].value_or(*val[kLogLoss])};
  }

  bool is_better(const Standing& epoch, const Standing& best) const override {
    // An AUC can rise by chance while the probabilities go wrong. This much more log loss rules it
    // out.
    constexpr double kMostLossGrowth = 1.02;
    // Between equal AUCs, a loss must fall at least to this share.
    constexpr double kLeastLossGain = 0.995;
    return epoch.score >= best.score &&
           epoch.loss < best.loss * (epoch.score > best.score ? kMostLossGrowth : kLeastLossGain);
  }

  Scale scale() const override { return {"AUC", 0.5, 1}; }
  std::optional<double> score(const ScoredRows& rows) const override { return mean_auc(rows); }
  double drop_error(const ScoredRows& before, const ScoredRows& after) const override {
    return auc_drop_error(before, after);
  }

  double constant_loss(const RowSample& rows) const override { return base_loss(rows); }
  double untrained_loss(double undersampling_rate) const override {
    return std::log1p(1 / undersampling_rate);
  }
  std::string check_leaks(const RowSample& train, const Schema& schema) const override {
    return hotrow::check_leaks(train, schema);
  }
  std::string check_labels(const RowSample& train, double undersampling_rate,
                           const RowSample& other, const std::string& split,
                           const Schema& schema) const override {
    return check_label_rates(train, undersampling_rate, other, split, schema);
  }
  std::string check_perfection(const Metrics& val, const std::string& best_feature,
                               double best_worth) const override {
    return hotrow::check_perfection(val, best_feature, best_worth);
  }

  std::string check_fit(const Metrics& val, std::optional<double> constant_loss) const override {
    // Weights ask for other probabilities than those of the rows as they are.
    const std::optional<double> weighted = val[kWeightedLogLoss];
    if (weighted && std::abs(*weighted / *val[kLogLoss] - 1) > 1e-4)
      return check_against_constant(val, constant_loss);
    const std::string warning = check_against_constant(val, std::nullopt);
    return warning.empty() ? check_calibration(val) : warning;
  }
};

}  // namespace

const Task& binary_task() {
  static const BinaryTask task;
  return task;
}

}  // namespace hotrow
