#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <span>

#include "backend/loss.h"
#include "task/label.h"
#include "task/metrics.h"

namespace hotrow {

struct Cell;
class Job;
class OnnxGraph;

/// One label of some rows. Rows that lack it are left out.
struct LabelValues {
  std::vector<float> values;   ///< As a batch has them.
  std::vector<float> weights;  ///< With a mean of 1.
  /// How many rows count as one, where neighbours may resemble each other.
  double dependence = 1;
};

/// One label of some rows, with the model's [rows, outputs] for it. Neither has NaN.
struct ScoredLabel {
  std::vector<float> outputs, values;
};

/// A row of an evaluation that has the label.
struct ScoredRow {
  const float* outputs;  ///< The label's own.
  float value;
  std::optional<float> weight;
};

/// Collects one label's figures over an evaluation.
class Tally {
 public:
  virtual ~Tally() = default;

  virtual void add(const ScoredRow& row) = 0;
  /// Over all ranks. They all call it, once, and all get the result.
  virtual Metrics metrics(Job& job) = 0;
};

/// A warning about one label. Those of several labels that have the same `fault` become one.
struct Finding {
  std::string fault, detail, advice;
};

/// The one figure to judge a model by.
struct Headline {
  std::string name;  ///< For people.
  std::optional<double> value;
  bool is_more_better = false;
};

/// What one label means: how it is read, learned, predicted and judged. Nothing outside this folder
/// knows. docs/guides/extending.md says how to add a task.
class Task {
 public:
  static std::unique_ptr<Task> of(std::string name, Label label);

  Task(std::string of_name, Label of_label)
      : name(std::move(of_name)), label(std::move(of_label)) {}
  virtual ~Task() = default;

  // Reading its column.

  /// Empty for a cell that is no such label. `word` gives the cell's label_word().
  virtual std::optional<double> read(const Cell& cell,
                                     absl::FunctionRef<std::string()> word) const = 0;
  /// Follows such a cell in an error: "is not a count. Use ...".
  virtual std::string refusal() const = 0;
  /// Follows the label's name at the start of a run.
  virtual std::string describe() const = 0;
  /// The label, fitted to these unscaled values of training rows. With `keeps_scale`, a model's
  /// outputs keep their meaning.
  virtual Label fitted(std::span<const double> values, std::span<const double> weights,
                       bool keeps_scale) const = 0;

  // Training.

  /// As if its outputs came first and it had no weight.
  virtual LossTerm loss() const = 0;
  int64_t outputs() const { return loss().outputs; }
  /// What one of its outputs should predict for a row with this value, on the scale of a batch.
  virtual float target(float value, int64_t output) const = 0;

  // Predicting.

  virtual std::vector<std::string> prediction_names() const { return {name}; }
  virtual bool predicts_probabilities() const { return true; }
  virtual void predict(const float* outputs, double* predictions) const = 0;
  /// `outputs` names its [batch, outputs] tensor.
  virtual void add_onnx_outputs(OnnxGraph& graph, const std::string& outputs) const = 0;

  // Measuring.

  virtual std::unique_ptr<Tally> tally() const = 0;
  /// Its main figures, as a phrase.
  virtual std::string summarize(const Metrics& metrics) const = 0;
  virtual Headline headline(const Metrics& metrics) const {
    return {"log loss", metrics[kLogLoss]};
  }
  /// What a row is worth in a ranking. Empty if the task does not rank.
  virtual std::optional<double> gain(float value) const = 0;

  /// What epochs are compared by. A score goes from about 0.5 for a constant to 1.
  struct Standing {
    double score = 0, loss = 0;
  };
  /// `val` has some rows.
  virtual Standing standing(const Metrics& val) const { return standing_by_loss(val); }
  static Standing standing_by_loss(const Metrics& val);

  /// What score() is, for messages. A feature's worth is measured in it.
  virtual const char* score_name() const { return "explained loss"; }
  /// More is better, and 1 is perfect. Empty where the labels do not define it.
  virtual std::optional<double> score(const ScoredLabel& rows) const;
  /// The standard error of the difference between two score()s of the same rows.
  virtual double drop_error(const ScoredLabel& before, const ScoredLabel& after) const;

  // Warning.

  /// The loss of the best constant prediction. There is at least one row.
  virtual double constant_loss(const LabelValues& rows) const = 0;
  /// Sorts values into a few classes, from 0 on, which no feature alone should tell apart.
  virtual std::vector<int> classes_of(const LabelValues& rows) const = 0;
  /// Whether the labels of the `split` set are unlike those of training.
  virtual std::optional<Finding> compare(const LabelValues& train, const LabelValues& other,
                                         const std::string& split) const = 0;
  /// The figure that makes a validation too good to be true, or "". `best_worth` is that of the
  /// feature that is worth most.
  virtual std::string perfection(const Metrics& val, double best_worth) const = 0;
  /// Whether the predictions are of the wrong size.
  virtual std::optional<Finding> check_calibration(const Metrics& /*val*/) const { return {}; }

  const std::string name;
  const Label label;
};

/// Six decimals, or "undefined".
std::string rounded(const std::optional<double>& figure);

// Each is defined in a file of its own, and Task::of() chooses.
std::unique_ptr<Task> binary_task(std::string name, Label label);
std::unique_ptr<Task> multiclass_task(std::string name, Label label);
std::unique_ptr<Task> regression_task(std::string name, Label label);

}  // namespace hotrow
