// A number, with the squared, Huber, Poisson or Tweedie loss. The model works on a scaled target.

#include <fmt/format.h>

#include <numeric>

#include "base/onnx_graph.h"
#include "base/text.h"
#include "data/table/cell.h"
#include "task/regression/regression_tally.h"

namespace hotrow {
namespace {

constexpr double kLargestTarget = 1e30;

double median_of(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

/// The distances from `center` of the values that differ from it.
std::vector<double> distances_from(double center, std::span<const double> values) {
  std::vector<double> distances;
  for (const double value : values) {
    if (value != center) distances.push_back(std::abs(value - center));
  }
  return distances;
}

/// A value further than this from the median is an outlier: ten times as far as all but a
/// thousandth of the others. Heavy tails stay within it, and a wrong unit or a sentinel does not.
double outlier_distance(std::vector<double> distances) {
  if (distances.size() < 30) return HUGE_VAL;
  const auto far = distances.end() - 3 - std::ssize(distances) / 1000;
  std::ranges::nth_element(distances, far);
  return 10 * *far;
}

struct Moments {
  double mean = 0, variance = 0;

  template <class T>
  static Moments of(std::span<const T> values, std::span<const T> weights, double lowest,
                    double highest) {
    Moments moments;
    double total = 0;
    for (size_t i = 0; i < values.size(); ++i) {
      if (weights[i] == 0) continue;
      const double step = std::clamp<double>(values[i], lowest, highest) - moments.mean;
      total += weights[i];
      const double share = weights[i] / total;
      moments.mean += share * step;
      moments.variance = (1 - share) * (moments.variance + share * step * step);
    }
    return moments;
  }
};

class RegressionTask final : public Task {
 public:
  using Task::Task;

  std::optional<double> read(const Cell& cell,
                             absl::FunctionRef<std::string()> word) const override {
    if (!cell.is_number()) return truth_of(word());
    const bool fits =
        cell.number <= kLargestTarget && cell.number >= (has_log_link() ? 0 : -kLargestTarget);
    return fits ? std::optional(cell.number) : std::nullopt;
  }
  std::string refusal() const override {
    return has_log_link() ? fmt::format(
                                "is not a target for --task {}. Use a finite number from 0 to "
                                "1e30, without a unit; --task regression takes negative ones too.",
                                kind_name())
                          : "is not a target. Use a finite number from -1e30 to 1e30, without a "
                            "unit, or leave "
                            "the cell empty.";
  }
  std::string describe() const override { return fmt::format(" ({})", kind_name()); }

  Label fitted(std::span<const double> values, std::span<const double> weights,
               bool keeps_scale) const override {
    Label result = label;
    const double median = median_of({values.begin(), values.end()});
    const std::vector<double> distances = distances_from(median, values);
    const double reach = outlier_distance(distances);
    result.lowest = median - reach;
    result.highest = median + reach;
    const auto [mean, variance] = Moments::of(values, weights, result.lowest, result.highest);
    if (!keeps_scale) {
      const bool is_huber = label.kind == TaskKind::kHuber;
      result.center = has_log_link() ? 0 : is_huber ? median : mean;
      // For normal values, 1.48 median distances are a standard deviation.
      result.scale = has_log_link() ? mean
                     : is_huber     ? 1.48 * median_of(distances)
                                    : std::sqrt(variance);
      // A constant is predicted to a thousandth of itself.
      if (result.scale < 1e-100) result.scale = std::max(1e-3 * std::abs(mean), 1e-6);
    }
    LabelValues rows{.weights = {weights.begin(), weights.end()}};
    for (const double value : values) rows.values.push_back(result.scaled(value));
    // A constant then has the loss 0.5 whatever the task, so that labels weigh alike.
    const double constant = RegressionTask(name, result).constant_loss(rows);
    result.loss_factor = constant > 1e-6 ? 0.5 / constant : 1;
    return result;
  }

  LossTerm loss() const override {
    constexpr std::array kLosses = {LossKind::kSquared, LossKind::kHuber, LossKind::kPoisson,
                                    LossKind::kTweedie};
    return {.kind = kLosses.at(static_cast<size_t>(label.kind) -
                               static_cast<size_t>(TaskKind::kRegression)),
            .lowest = label.scaled(label.lowest),
            .highest = label.scaled(label.highest)};
  }
  float target(float value, int64_t /*output*/) const override {
    return std::clamp(value, label.scaled(label.lowest), label.scaled(label.highest));
  }

  bool predicts_probabilities() const override { return false; }
  void predict(const float* outputs, double* predictions) const override {
    const double output = *outputs;
    const double most = kLargestLogarithm;
    *predictions =
        label.center +
        label.scale * (has_log_link() ? std::exp(std::clamp(output, -most, most)) : output);
  }

  void add_onnx_outputs(OnnxGraph& graph, const std::string& outputs) const override {
    auto value = graph.op("Gather", {outputs, graph.integer(0)}, {{"axis", 1}});
    if (has_log_link()) {
      value = graph.op("Exp", {graph.op("Clip", {value, graph.float32(-kLargestLogarithm),
                                                 graph.float32(kLargestLogarithm)})});
    }
    value = graph.op("Mul", {value, graph.float32(static_cast<float>(label.scale))});
    graph.output(name, graph.op("Add", {value, graph.float32(static_cast<float>(label.center))}),
                 "The predicted value, in the label's own unit.");
  }

  std::unique_ptr<Tally> tally() const override { return std::make_unique<RegressionTally>(*this); }
  std::string summarize(const Metrics& metrics) const override {
    const auto in_unit = [&](const char* figure) {
      return metrics[figure] ? fmt::format("{:.6g}", *metrics[figure]) : "undefined";
    };
    return fmt::format("RMSE {}; MAE {}; {}R2 {}; calibration {}", in_unit(kRmse), in_unit(kMae),
                       has_log_link() ? "deviance " + in_unit(kDeviance) + "; " : "",
                       rounded(metrics[kR2]), rounded(metrics[kCalibration]));
  }
  Headline headline(const Metrics& metrics) const override {
    return has_log_link() ? Headline{"deviance", metrics[kDeviance]}
                          : Headline{"RMSE", metrics[kRmse]};
  }
  std::optional<double> gain(float value) const override {
    return std::max(label.unscaled(value), 0.0);
  }
  const char* score_name() const override {
    return label.kind == TaskKind::kRegression ? "R2" : Task::score_name();
  }

  double constant_loss(const LabelValues& rows) const override {
    const LossTerm term = loss();
    const double center = label.kind == TaskKind::kHuber
                              ? median_of({rows.values.begin(), rows.values.end()})
                              : moments_of(rows).mean;
    const auto output = static_cast<float>(has_log_link() ? std::log(center) : center);
    double sum = 0;
    for (size_t i = 0; i < rows.values.size(); ++i)
      sum += double{rows.weights[i]} * term.loss(&output, rows.values[i]);
    return sum / rows.values.size();
  }

  /// Up to four, of about equal size.
  std::vector<int> classes_of(const LabelValues& rows) const override {
    std::vector<float> sorted = rows.values;
    std::ranges::sort(sorted);
    std::vector<int> classes(sorted.size());
    std::ranges::transform(rows.values, classes.begin(), [&](float value) {
      return static_cast<int>((std::ranges::lower_bound(sorted, value) - sorted.begin()) * 4 /
                              sorted.size());
    });
    return classes;
  }

  std::optional<Finding> compare(const LabelValues& train, const LabelValues& other,
                                 const std::string& split) const override {
    constexpr double kStandardErrors = 4;
    const Moments before = moments_of(train), after = moments_of(other);
    const double gap = std::abs(before.mean - after.mean);
    const double error = std::sqrt(
        (before.variance * train.dependence / train.values.size()) +
        (std::max(before.variance, after.variance) * other.dependence / other.values.size()));
    const double first = label.center + label.scale * before.mean;
    const double second = label.center + label.scale * after.mean;
    // A heavy tail makes the deviation so large that only the ratio shows another unit.
    const bool has_no_negatives = label.unscaled(std::ranges::min(train.values)) >= 0;
    const bool is_large =
        gap > std::sqrt(before.variance) / 2 ||
        (has_no_negatives && std::max(first, second) > 2 * std::min(first, second));
    if (!is_large || gap <= kStandardErrors * error) return std::nullopt;
    return Finding{
        "the label's mean differs sharply between the splits, so predictions will be off",
        fmt::format("{} has the mean {:.4g} in training rows and {:.4g} in {} rows", quote(name),
                    first, second, split),
        "Check that both have the same unit, and were sampled alike."};
  }

  std::string perfection(const Metrics& val, double /*best_worth*/) const override {
    return val[kR2] >= 0.999 && val.samples >= 100 ? fmt::format("R2 {:.5f}", *val[kR2]) : "";
  }

 private:
  bool has_log_link() const {
    return label.kind == TaskKind::kPoisson || label.kind == TaskKind::kTweedie;
  }
  const char* kind_name() const { return names_of(label.kind).at(static_cast<size_t>(label.kind)); }
  Moments moments_of(const LabelValues& rows) const {
    return Moments::of<float>(rows.values, rows.weights, loss().lowest, loss().highest);
  }
};

}  // namespace

std::unique_ptr<Task> regression_task(std::string name, Label label) {
  return std::make_unique<RegressionTask>(std::move(name), std::move(label));
}

}  // namespace hotrow
