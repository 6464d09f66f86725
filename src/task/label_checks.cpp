#include "task/label_checks.h"

#include <fmt/format.h>

#include <map>

#include "base/parallel_tasks.h"
#include "base/text.h"
#include "task/leaks.h"

namespace hotrow {
namespace {

using Findings = std::vector<std::optional<Finding>>;

Warnings merged(const Findings& findings) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> details;
  for (const std::optional<Finding>& finding : findings) {
    if (finding) details[{finding->fault, finding->advice}].push_back(finding->detail);
  }
  Warnings warnings;
  warnings.reserve(details.size());
  for (const auto& [words, list] : details)
    warnings.push_back(fmt::format("{}: {}. {}", words.first, list_some(list, 10), words.second));
  return warnings;
}

/// With an `undersampling_rate`, the rows that were dropped are made up for by weights.
LabelValues values_of(const RowSample& sample, int64_t label, double undersampling_rate = 1) {
  // Neighbours are neither independent nor all alike, so a run counts as something between.
  LabelValues rows{.dependence = std::sqrt(sample.run_rows())};
  double sum = 0;
  for (int64_t row = 0; row < sample.rows(); ++row) {
    if (std::isnan(sample.label(row, label))) continue;
    rows.values.push_back(sample.label(row, label));
    rows.weights.push_back(sample.weight(row));
    sum += sample.weight(row);
  }
  if (sum == 0) return {};
  for (size_t i = 0; i < rows.values.size(); ++i) {
    rows.weights[i] *= static_cast<float>(rows.values.size() / sum /
                                          (rows.values[i] == 0 ? undersampling_rate : 1));
  }
  return rows;
}

std::vector<int> classes_by_row(const Task& task, const RowSample& sample, int64_t label) {
  const std::vector<int> present = task.classes_of(values_of(sample, label));
  std::vector<int> classes(sample.rows(), -1);
  for (int64_t row = 0, next = 0; next < std::ssize(present); ++row) {
    if (!std::isnan(sample.label(row, label))) classes[row] = present[next++];
  }
  return classes;
}

}  // namespace

BaseLosses base_losses(const Labels& labels, const RowSample& train, double undersampling_rate) {
  BaseLosses losses;
  for (int64_t label = 0; const LossTerm& term : labels.loss_terms()) {
    const Task& task = labels[label];
    const LabelValues rows = values_of(train, label++);
    if (rows.values.empty()) continue;
    const double weight = 1.0 * term.weight * rows.values.size() / train.rows() / labels.size();
    const double constant = task.constant_loss(rows);
    losses.constant += weight * constant;
    // A regression's outputs of 0 predict its mean.
    const double even_odds = std::log(std::max(term.outputs, 2) - 1 + 1 / undersampling_rate);
    losses.untrained += weight * (task.predicts_probabilities() ? even_odds : constant);
  }
  return losses;
}

Warnings check_leaks(const Labels& labels, const RowSample& train, const Schema& schema) {
  Findings findings(schema.sparse.size() * labels.size());
  for (int64_t label = 0; label < labels.size(); ++label) {
    const std::vector<int> classes = classes_by_row(labels[label], train, label);
    run_parallel_tasks(std::ssize(schema.sparse), [&](int64_t feature) {
      const std::string& name = schema.sparse[feature];
      std::optional<int64_t> dense;
      if (const auto found = std::ranges::find(schema.dense, name); found != schema.dense.end())
        dense = found - schema.dense.begin();
      const auto share = share_given_away(train, feature, dense, classes);
      if (!share) return;
      findings[feature * labels.size() + label] = {
          "a feature seems to give the label away",
          fmt::format("{} alone predicts {} in {:.1f}% of rows", quote(name),
                      quote(labels[label].name), 100 * *share),
          "If it is known only after the outcome, the model will fail in use: leave it out with "
          "--ignore."};
    });
  }
  return merged(findings);
}

Warnings compare_labels(const Labels& labels, const RowSample& train, double undersampling_rate,
                        const RowSample& other, const std::string& split) {
  Findings findings(labels.size());
  for (int64_t label = 0; label < labels.size(); ++label) {
    const LabelValues trained = values_of(train, label, undersampling_rate);
    const LabelValues judged = values_of(other, label);
    if (trained.values.empty() || judged.values.empty()) continue;
    findings[label] = labels[label].compare(trained, judged, split);
    if (findings[label] && undersampling_rate < 1)
      findings[label]->detail += ", counting training rows before undersampling";
  }
  return merged(findings);
}

Warnings check_perfection(const Labels& labels, const Metrics& val, const std::string& best_feature,
                          double best_worth) {
  Findings findings(labels.size());
  for (int64_t label = 0; label < labels.size(); ++label) {
    const std::string figure = labels[label].perfection(val.each_label()[label], best_worth);
    if (figure.empty()) continue;
    findings[label] = {
        "the features seem to give the label away, since validation is all but perfect",
        fmt::format("{} ({})", quote(labels[label].name), figure),
        fmt::format(
            "{}If a feature is known only after the outcome, the model will fail in use: leave it "
            "out with --ignore. Otherwise check that the validation rows are not among the "
            "training rows.",
            best_feature.empty() ? "" : "The model leans most on " + quote(best_feature) + ". ")};
  }
  return merged(findings);
}

Warnings check_fit(const Labels& labels, const Metrics& val) {
  // A model with nothing to learn is a little worse than the constant, by chance.
  constexpr double kLeastRatio = 1.02;
  constexpr double kLeastTotalExcess = 10;
  Findings worse, miscalibrated;
  for (int64_t label = 0; label < labels.size(); ++label) {
    const Task& task = labels[label];
    const Metrics& own = val.each_label()[label];
    if (own.samples == 0 || task.label.weight == 0) continue;
    miscalibrated.push_back(task.check_calibration(own));
    const double loss = own[kLoss].value_or(0), constant = own[kConstantLoss].value_or(0);
    if (constant <= 0 || loss < kLeastRatio * constant ||
        (loss - constant) * own.samples < kLeastTotalExcess)
      continue;
    const bool is_rate = task.predicts_probabilities();
    worse.emplace_back(Finding{
        fmt::format("the model is worse than always predicting the label{} on the validation rows",
                    is_rate ? " rate" : "'s mean"),
        fmt::format("{} ({} {:.4f} against {:.4f})", quote(task.name),
                    is_rate ? "log loss" : "scaled loss", loss, constant),
        "The usual causes are too many epochs (leave --epochs out to keep the best), too high a "
        "--learning_rate, and validation rows that are unlike the training rows."});
  }
  return merged(worse.empty() ? miscalibrated : worse);
}

}  // namespace hotrow
