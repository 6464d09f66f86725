#pragma once

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <span>

#include "backend/arithmetic.h"
#include "task/metrics.h"

namespace hotrow {

struct Batch;
struct Cell;
class Console;
class Job;
class OnnxGraph;
class RowSample;
struct Schema;

/// The words that stand for a label's values 0, 1 and so on, in lower case. Empty for a label that
/// is written as numbers.
using LabelWords = std::vector<std::string>;

/// What a sample of a label's column holds.
struct LabelSurvey {
  std::string place;  ///< For messages: "clicks.csv: the label 'bought'".
  int64_t values = 0;
  std::map<std::string, int64_t> word_counts;  ///< Of its first few distinct values.
};

/// Outputs and labels, both [rows, label_count]. No output is NaN.
struct ScoredRows {
  int64_t label_count = 1;
  std::vector<float> outputs, labels;
};

inline auto first_not_finite(const std::vector<float>& outputs) {
  return std::ranges::find_if(outputs, [](float output) { return !std::isfinite(output); });
}

/// Collects a model's outputs over an evaluation.
class Tally {
 public:
  virtual ~Tally() = default;

  /// `outputs` is [rows, labels], with no NaN.
  virtual void add(std::span<const float> outputs, const Batch& batch) = 0;
  /// Over all ranks. They all call it, once, and all get the result.
  virtual Metrics metrics(Job& job) = 0;
};

/// What a model's labels mean: how they are read, learned, predicted and judged. Nothing else in
/// the trainer knows. docs/extending.md says how to add one.
class Task {
 public:
  virtual ~Task() = default;

  // Reading a label's column.

  /// `named` are the words of --positive_label. Throws a DataError if the column is no such label.
  virtual LabelWords choose_words(const LabelSurvey& survey, const LabelWords& named) const = 0;
  /// Whether --positive_label could mean this word of such a label.
  virtual bool is_named_by(const LabelWords& words, const std::string& word) const = 0;
  /// Empty for a cell that is no label. `word` gives the cell's label_word().
  virtual std::optional<float> read_label(const Cell& cell, absl::FunctionRef<std::string()> word,
                                          const LabelWords& words) const = 0;
  /// What read_label() takes, to follow "Use".
  virtual std::string allowed_labels(const LabelWords& words) const = 0;
  /// What the words stand for, to follow the label's name. It may be empty.
  virtual std::string describe(const LabelWords& words) const = 0;

  // Training.

  virtual LossKind loss() const = 0;
  /// Whether --undersampling_rate may drop a row with this label.
  virtual bool is_undersampled(float label) const = 0;
  /// Added to the outputs in the loss, so that the model predicts as if it had seen all rows.
  virtual double output_shift(double undersampling_rate) const = 0;

  // Predicting.

  virtual double prediction(double output) const = 0;
  /// `outputs` names the network's [batch, labels] tensor.
  virtual void add_onnx_outputs(OnnxGraph& graph, const std::string& outputs,
                                const std::vector<std::string>& labels) const = 0;

  // Measuring.

  virtual std::unique_ptr<Tally> tally(const std::vector<std::string>& labels) const = 0;
  /// The figures of an evaluation that never took place.
  virtual Metrics unmeasured() const = 0;
  /// `split` is "val" or "test".
  virtual void print(const Metrics& metrics, const std::string& split, Console& console) const = 0;

  /// What epochs are compared by. A checkpoint keeps the best one's.
  struct Standing {
    double score = 0, loss = 0;
  };
  virtual Standing standing(const Metrics& val) const = 0;
  virtual bool is_better(const Standing& epoch, const Standing& best) const = 0;

  /// The one figure that a feature's worth is measured in. More is better.
  struct Scale {
    const char* name;
    double constant, perfect;  ///< The scores of such models.
  };
  virtual Scale scale() const = 0;
  /// Empty where the labels do not define it.
  virtual std::optional<double> score(const ScoredRows& rows) const = 0;
  /// The standard error of the difference between two score()s of the same rows.
  virtual double drop_error(const ScoredRows& before, const ScoredRows& after) const = 0;

  // Warning. Each check gives a warning or "". `train` is undersampled already.

  /// The training loss of the best constant prediction.
  virtual double constant_loss(const RowSample& rows) const = 0;
  /// At most, of outputs of 0.
  virtual double untrained_loss(double undersampling_rate) const = 0;
  virtual std::string check_leaks(const RowSample& train, const Schema& schema) const = 0;
  /// Whether the labels of the `split` set are unlike those of training.
  virtual std::string check_labels(const RowSample& train, double undersampling_rate,
                                   const RowSample& other, const std::string& split,
                                   const Schema& schema) const = 0;
  /// Whether a validation is too good to be true. `best_feature`, which may be empty, is the one
  /// that is worth most, `best_worth`.
  virtual std::string check_perfection(const Metrics& val, const std::string& best_feature,
                                       double best_worth) const = 0;
  /// Whether the predictions are of the wrong size. `constant_loss` is of the validation rows.
  virtual std::string check_fit(const Metrics& val, std::optional<double> constant_loss) const = 0;
};

/// Labels of 0 or 1, predicted as probabilities and judged by AUC and log loss.
const Task& binary_task();

}  // namespace hotrow
