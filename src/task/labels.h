#pragma once

#include "task/task.h"

namespace hotrow {

struct Batch;
class Console;

/// A model's [rows, outputs], and the [rows, labels] that go with them. No output is NaN.
struct ScoredRows {
  std::vector<float> outputs, labels;
};

inline auto first_not_finite(const std::vector<float>& outputs) {
  return std::ranges::find_if(outputs, [](float output) { return !std::isfinite(output); });
}

/// All labels of a model, each with its task. A network's outputs are theirs, side by side. In a
/// batch, a label that a row lacks is NaN. A next-item model has none.
class Labels {
 public:
  using Standing = Task::Standing;

  Labels() = default;
  /// Binary ones, as Criteo's.
  explicit Labels(const std::vector<std::string>& names);
  void add(std::string name, Label label);

  int64_t size() const { return std::ssize(tasks_); }
  const Task& operator[](int64_t label) const { return *tasks_[label]; }
  int64_t outputs() const { return first_outputs_.back(); }
  int64_t first_output(int64_t label) const { return first_outputs_[label]; }
  bool are_all_binary() const;

  std::vector<LossTerm> loss_terms() const;

  /// One for each output.
  std::vector<std::string> prediction_names() const;
  /// Appends one row's predictions.
  void predict(const float* outputs, std::vector<double>& predictions) const;
  /// `outputs` names the network's [batch, outputs] tensor.
  void add_onnx_outputs(OnnxGraph& graph, const std::string& outputs) const;

  /// `split` is "val" or "test".
  void print(const Metrics& metrics, const std::string& split, Console& console) const;
  /// The mean over the labels, by their weights.
  Standing standing(const Metrics& val) const;
  static bool is_better(const Standing& epoch, const Standing& best);

  /// As a Task's, for the mean over the labels that have a score, by their weights.
  std::string score_name() const;
  std::optional<double> score(const ScoredRows& rows) const;
  /// With several labels it is the mean of theirs, which errs on the high side.
  double drop_error(const ScoredRows& before, const ScoredRows& after) const;
  /// Whether the score has fallen or the loss has risen, by more than two standard errors.
  bool is_clearly_worse(const ScoredRows& before, const ScoredRows& after) const;

  /// The figure that says most about each label, or about a next-item model.
  std::vector<Headline> headlines(const Metrics& metrics) const;
  /// Those of two models: "AUC 0.7512 against 0.7498".
  std::string compare(const Metrics& before, const Metrics& after) const;

 private:
  ScoredLabel part_of(const ScoredRows& rows, int64_t label) const;

  std::vector<std::shared_ptr<const Task>> tasks_;
  std::vector<int64_t> first_outputs_ = {0};
};

/// Collects a model's outputs over an evaluation. `labels` must outlive it.
class LabelTallies {
 public:
  /// NDCG counts this many rows of each group, unless --ranking_cutoff says otherwise.
  static constexpr int64_t kCutoff = 10;

  explicit LabelTallies(const Labels& labels, int64_t cutoff = kCutoff);
  ~LabelTallies();

  /// `outputs` is [rows, outputs], with no NaN.
  void add(std::span<const float> outputs, const Batch& batch);
  /// Over all ranks. They all call it, once, and all get the result.
  Metrics metrics(Job& job);

 private:
  struct OfLabel;

  const Labels& labels_;
  int64_t cutoff_;
  std::vector<OfLabel> tallies_;
};

}  // namespace hotrow
