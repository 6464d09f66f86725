#include "task/task.h"

#include <fmt/format.h>

#include <numeric>

namespace hotrow {
namespace {

std::vector<double> losses_of(const LossTerm& term, const ScoredLabel& rows) {
  std::vector<double> losses(rows.values.size());
  for (size_t i = 0; i < losses.size(); ++i)
    losses[i] = term.loss(&rows.outputs[i * term.outputs], rows.values[i]);
  return losses;
}

double constant_loss_of(const Task& task, const ScoredLabel& rows) {
  if (rows.values.empty()) return 0;
  return task.constant_loss({rows.values, std::vector<float>(rows.values.size(), 1)});
}

}  // namespace

std::unique_ptr<Task> Task::of(std::string name, Label label) {
  if (label.kind == TaskKind::kBinary) return binary_task(std::move(name), std::move(label));
  if (label.kind == TaskKind::kMulticlass)
    return multiclass_task(std::move(name), std::move(label));
  return regression_task(std::move(name), std::move(label));
}

Task::Standing Task::standing_by_loss(const Metrics& val) {
  const double loss = val[kLoss].value_or(0);
  return {1 - loss / std::max(val[kConstantLoss].value_or(0), 1e-9) / 2, loss};
}

std::optional<double> Task::score(const ScoredLabel& rows) const {
  const double constant = constant_loss_of(*this, rows);
  if (constant < 1e-9) return std::nullopt;
  const std::vector<double> losses = losses_of(loss(), rows);
  return 1 - std::accumulate(losses.begin(), losses.end(), 0.0) / losses.size() / constant;
}

double Task::drop_error(const ScoredLabel& before, const ScoredLabel& after) const {
  return std::sqrt(
             variance_of_mean_difference(losses_of(loss(), before), losses_of(loss(), after))) /
         constant_loss_of(*this, before);
}

std::string rounded(const std::optional<double>& figure) {
  return figure ? fmt::format("{:.6f}", *figure) : "undefined";
}

}  // namespace hotrow
