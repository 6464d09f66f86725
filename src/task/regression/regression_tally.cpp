#include "task/regression/regression_tally.h"

#include "dist/job.h"

namespace hotrow {

RegressionTally::Sums RegressionTally::Sums::plus(const Sums& other, double factor) const {
  Sums sum = *this;
  for (const auto field :
       {&Sums::weight, &Sums::labels, &Sums::label_squares, &Sums::errors, &Sums::error_sizes,
        &Sums::error_squares, &Sums::deviance, &Sums::loss, &Sums::constant_loss})
    sum.*field += factor * (other.*field);
  return sum;
}

void RegressionTally::add(const ScoredRow& row) {
  const Label& label = task_.label;
  double prediction = 0;
  task_.predict(row.outputs, &prediction);
  histogram_.add(*row.outputs, label.unscaled(row.value), prediction);
  const double value = row.value;
  const double error = (prediction - label.center) / label.scale - value;
  const float constant = 0;  // The output that predicts the centre of the training rows.
  const Sums one{1,
                 value,
                 value * value,
                 error,
                 std::abs(error),
                 error * error,
                 2.0 * LossTerm{term_.kind}.loss(row.outputs, row.value),
                 term_.loss(row.outputs, row.value),
                 term_.loss(&constant, row.value)};
  plain_ = plain_ + one;
  if (row.weight) weighted_ = weighted_.plus(one, *row.weight);
}

Metrics RegressionTally::metrics(Job& job) {
  const Sums all = job.sum(plain_, "the ranks' scores");
  const Sums weighted = job.sum(weighted_, "the ranks' scores");
  const Label& label = task_.label;
  Metrics metrics{.samples = std::llround(all.weight), .bands = histogram_.bands(job)};
  const auto add = [&](const char* name, std::optional<double> value, bool is_written = true) {
    metrics.figures.push_back(
        {.name = name, .value = all.weight > 0 ? value : std::nullopt, .is_written = is_written});
  };
  const double scale = label.scale;
  const double mean = label.center + scale * all.labels / all.weight;
  const double spread = all.label_squares - all.labels * all.labels / all.weight;
  add(kRmse, scale * std::sqrt(all.error_squares / all.weight));
  add("mse", scale * scale * all.error_squares / all.weight);
  add(kMae, scale * all.error_sizes / all.weight);
  add(kR2, ratio(spread - all.error_squares, spread > 1e-9 * all.label_squares ? spread : 0));
  add(kCalibration, ratio(mean + scale * all.errors / all.weight, mean));
  if (label.kind == TaskKind::kPoisson) add(kDeviance, scale * all.deviance / all.weight);
  if (label.kind == TaskKind::kTweedie)
    add(kDeviance, std::sqrt(scale) * all.deviance / all.weight);
  if (weighted.weight > 0) {
    add("weighted_rmse", scale * std::sqrt(weighted.error_squares / weighted.weight));
    add("weighted_mae", scale * weighted.error_sizes / weighted.weight);
  }
  const Sums& judged = weighted.weight > 0 ? weighted : all;
  add(kLoss, judged.loss / judged.weight, false);
  add(kConstantLoss, judged.constant_loss / judged.weight, false);
  return metrics;
}

}  // namespace hotrow
