// One of several classes, predicted as a probability for each.

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <numeric>

#include "base/onnx_graph.h"
#include "base/text.h"
#include "data/table/table_file.h"
#include "dist/job.h"
#include "task/rates.h"
#include "task/score_histogram.h"

namespace hotrow {
namespace {

/// The mean of the F1 scores of the classes that occur or are predicted.
constexpr const char* kMacroF1 = "macro_f1";

class MulticlassTally final : public Tally {
 public:
  explicit MulticlassTally(const Task& task)
      : task_(task), classes_(task.outputs()), probabilities_(classes_.size()) {}

  void add(const ScoredRow& row) override {
    task_.predict(row.outputs, probabilities_.data());
    const auto truth = static_cast<size_t>(row.value);
    const size_t guess = std::ranges::max_element(probabilities_) - probabilities_.begin();
    const double top = probabilities_[guess];
    const double loss = row.outputs[guess] - double{row.outputs[truth]} - std::log(top);
    const double weight = row.weight.value_or(1);
    const double right = guess == truth ? 1 : 0;
    classes_[truth] += {1, weight, 0, right, weight * right, loss, weight * loss};
    ++classes_[guess].guesses;
    has_weights_ |= row.weight.has_value();
    histogram_.add(static_cast<float>(16 * top), right, top);
  }

  Metrics metrics(Job& job) override {
    constexpr const char* kAwaited = "the ranks' scores";
    std::vector<Sums> classes(classes_.size());
    Sums all;
    for (size_t i = 0; const Sums& sums : job.concatenate(classes_, kAwaited)) {
      classes[i++ % classes.size()] += sums;
      all += sums;
    }
    double f1 = 0, present = 0;
    std::vector<double> rows, weights;
    for (const Sums& one : classes) {
      f1 += ratio(2 * one.right, one.rows + one.guesses).value_or(0);
      present += one.rows + one.guesses > 0 ? 1 : 0;
      rows.push_back(one.rows);
      weights.push_back(one.weight);
    }
    Metrics metrics{
        .samples = std::llround(all.rows),
        .figures = {{kLogLoss, ratio(all.loss, all.rows)},
                    {kNormalizedEntropy, ratio(all.loss, all.rows * entropy_of(rows))},
                    {kAccuracy, ratio(all.right, all.rows)},
                    {kMacroF1, ratio(f1, present)},
                    {.name = kLoss,
                     .value = ratio(all.weighted_loss, all.weight),
                     .is_written = false},
                    {.name = kConstantLoss, .value = entropy_of(weights), .is_written = false}},
        .bands = histogram_.bands(job)};
    if (job.sum(has_weights_ ? 1 : 0, kAwaited) > 0) {
      metrics.figures.push_back({kWeightedLogLoss, metrics[kLoss]});
      metrics.figures.push_back({"weighted_accuracy", ratio(all.weighted_right, all.weight)});
    }
    return metrics;
  }

 private:
  /// Over the rows of one class, but for `guesses`.
  struct Sums {
    double rows = 0, weight = 0, guesses = 0, right = 0, weighted_right = 0;
    double loss = 0, weighted_loss = 0;

    void operator+=(const Sums& other) {
      for (const auto field : {&Sums::rows, &Sums::weight, &Sums::guesses, &Sums::right,
                               &Sums::weighted_right, &Sums::loss, &Sums::weighted_loss})
        this->*field += other.*field;
    }
  };

  const Task& task_;
  std::vector<Sums> classes_;
  std::vector<double> probabilities_;
  bool has_weights_ = false;
  ScoreHistogram histogram_;  ///< Of the likeliest class.
};

class MulticlassTask final : public Task {
 public:
  MulticlassTask(std::string of_name, Label of_label)
      : Task(std::move(of_name), std::move(of_label)) {
    for (int number = 0; const std::string& word : label.words)
      numbers_[lower_case(word)] = number++;
  }

  std::optional<double> read(const Cell& /*cell*/,
                             absl::FunctionRef<std::string()> word) const override {
    const auto found = numbers_.find(lower_case(word()));
    return found == numbers_.end() ? std::nullopt : std::optional<double>(found->second);
  }
  std::string refusal() const override {
    return fmt::format(
        "is a class that training never saw. Correct it to one of {}, or train a new model on rows "
        "that have it.",
        list_names(label.words, 10));
  }
  std::string describe() const override {
    return fmt::format(" (multiclass, with {} classes: {})", label.words.size(),
                       list_names(label.words, 10));
  }

  Label fitted(std::span<const double> values, std::span<const double> weights,
               bool /*keeps_scale*/) const override {
    std::vector<double> amounts(outputs(), 1);
    for (size_t i = 0; i < values.size(); ++i)
      amounts[static_cast<size_t>(values[i])] += weights[i];
    Label result = label;
    result.first_outputs.clear();
    const double most = std::ranges::max(amounts);
    for (const double amount : amounts)
      result.first_outputs.push_back(static_cast<float>(std::log(amount / most)));
    return result;
  }

  LossTerm loss() const override {
    return {.kind = LossKind::kSoftmax, .outputs = static_cast<int32_t>(label.words.size())};
  }
  float target(float value, int64_t output) const override {
    return static_cast<int64_t>(value) == output ? 1 : 0;
  }

  std::vector<std::string> prediction_names() const override {
    std::vector<std::string> names = label.words;
    for (std::string& word : names) word.insert(0, name + '=');
    return names;
  }

  void predict(const float* logits, double* predictions) const override {
    const std::span shares(predictions, label.words.size());
    const double top = *std::max_element(logits, logits + shares.size());
    double sum = 0;
    for (double& share : shares) sum += share = std::exp(*logits++ - top);
    for (double& share : shares) share /= sum;
  }

  void add_onnx_outputs(OnnxGraph& graph, const std::string& logits) const override {
    const auto all = graph.op("Softmax", {logits}, {{"axis", 1}});
    for (int64_t i = 0; const std::string& column : prediction_names()) {
      graph.output(column, graph.op("Gather", {all, graph.integer(i++)}, {{"axis", 1}}),
                   "The probability of this class.");
    }
  }

  std::unique_ptr<Tally> tally() const override { return std::make_unique<MulticlassTally>(*this); }
  std::string summarize(const Metrics& metrics) const override {
    return fmt::format("log loss {}; normalised entropy {}; accuracy {}; macro F1 {}",
                       rounded(metrics[kLogLoss]), rounded(metrics[kNormalizedEntropy]),
                       rounded(metrics[kAccuracy]), rounded(metrics[kMacroF1]));
  }
  std::optional<double> gain(float /*value*/) const override { return std::nullopt; }

  double constant_loss(const LabelValues& rows) const override {
    std::vector<double> amounts(outputs());
    for (size_t i = 0; i < rows.values.size(); ++i)
      amounts[static_cast<size_t>(rows.values[i])] += rows.weights[i];
    return entropy_of(amounts);
  }

  std::vector<int> classes_of(const LabelValues& rows) const override {
    return {rows.values.begin(), rows.values.end()};
  }

  std::optional<Finding> compare(const LabelValues& train, const LabelValues& other,
                                 const std::string& split) const override {
    for (int64_t i = 0; i < outputs(); ++i) {
      if (auto finding = compare_rates(*this, i, quote(label.words[i]), train, other, split))
        return finding;
    }
    return std::nullopt;
  }

  std::string perfection(const Metrics& val, double /*best_worth*/) const override {
    const bool is_perfect = val[kNormalizedEntropy] && val[kAccuracy] >= 0.999 &&
                            val[kMacroF1] >= 0.999 && val.samples >= 100;
    return is_perfect ? fmt::format("accuracy {:.5f}", *val[kAccuracy]) : "";
  }

 private:
  absl::flat_hash_map<std::string, int> numbers_;
};

}  // namespace

std::unique_ptr<Task> multiclass_task(std::string name, Label label) {
  return std::make_unique<MulticlassTask>(std::move(name), std::move(label));
}

}  // namespace hotrow
