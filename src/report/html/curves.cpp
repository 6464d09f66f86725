#include "report/html/curves.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <ranges>

namespace hotrow {
namespace {

constexpr int64_t kCalibrationGroups = 10;

Chart over_epochs(const std::vector<SavedRun>& runs, const std::string& y_title,
                  std::initializer_list<std::pair<std::string, Series::Style>> curves) {
  Chart chart{"epochs", y_title};
  for (const auto& [name, style] : curves) {
    for (size_t number = 0; number < runs.size(); ++number) {
      const SavedRun& run = runs[number];
      if (!run.curves.contains(name)) continue;
      chart.series.push_back(
          {number, fmt::format("{}, {}", run.name, name), style, run.curves.at(name)});
    }
  }
  return chart;
}

ScoreBand total_of(const std::vector<ScoreBand>& bands) {
  ScoreBand total;
  for (const ScoreBand& band : bands) total += band;
  return total;
}

std::vector<ChartPoint> roc_points(const std::vector<ScoreBand>& bands) {
  const ScoreBand total = total_of(bands);
  if (total.label_sum <= 0 || total.label_sum >= total.rows) return {};
  std::vector<ChartPoint> points = {{0, 0}};
  ScoreBand above;
  for (const ScoreBand& band : std::views::reverse(bands)) {
    above += band;
    points.push_back({(above.rows - above.label_sum) / (total.rows - total.label_sum),
                      above.label_sum / total.label_sum});
  }
  return points;
}

std::vector<ChartPoint> mean_points(const std::vector<ScoreBand>& bands) {
  const int64_t rows = total_of(bands).rows;
  if (rows <= 0) return {};
  std::map<int64_t, ScoreBand> groups;
  for (int64_t before = 0; const ScoreBand& band : bands) {
    groups[(before + band.rows / 2) * kCalibrationGroups / (rows + 1)] += band;
    before += band.rows;
  }
  std::vector<ChartPoint> points;
  for (const auto& [number, group] : groups) {
    if (group.rows > 0)
      points.push_back({group.prediction_sum / group.rows, group.label_sum / group.rows});
  }
  return points;
}

/// With a rare label, tenths of the rows would put nearly all positives in the last dot and none in
/// the first. So a dot has an even share of rows and expected positives together, and takes in its
/// neighbours until it has enough real ones to measure a rate.
std::vector<ChartPoint> rate_points(const std::vector<ScoreBand>& bands) {
  constexpr double kFewestPositives = 10;
  const ScoreBand total = total_of(bands);
  if (total.rows <= 0 || total.prediction_sum <= 0) return {};
  std::vector<ScoreBand> groups(1);
  for (const ScoreBand& band : bands) {
    const ScoreBand& last = groups.back();
    const double share =
        (1.0 * last.rows / total.rows + last.prediction_sum / total.prediction_sum) / 2;
    if (share * kCalibrationGroups >= 1 && last.label_sum >= kFewestPositives)
      groups.emplace_back();
    groups.back() += band;
  }
  if (const ScoreBand last = groups.back();
      groups.size() > 1 && last.label_sum < kFewestPositives) {
    groups.pop_back();
    groups.back() += last;
  }
  std::vector<ChartPoint> points;
  for (const ScoreBand& group : groups) {
    if (group.rows <= 0) continue;
    const double rate = std::clamp(group.label_sum / group.rows, 0.0, 1.0);
    const double margin = 2 * std::sqrt(rate * (1 - rate) / group.rows);
    points.push_back({group.prediction_sum / group.rows, rate, std::min({margin, rate, 1 - rate})});
  }
  return points;
}

Chart of_scores(Chart chart, const std::vector<SavedRun>& runs, Series::Style style,
                std::vector<ChartPoint> (*points_of)(const std::vector<ScoreBand>&),
                const std::function<bool(const SavedRun::Scores&)>& is_shown) {
  chart.has_diagonal = true;
  for (size_t number = 0; number < runs.size(); ++number) {
    const bool has_several = std::ranges::count_if(runs[number].scores, is_shown) > 1;
    for (const SavedRun::Scores& scores : runs[number].scores) {
      if (!is_shown(scores)) continue;
      chart.series.push_back({number, fmt::format("{}, {}", runs[number].name, scores.label), style,
                              points_of(scores.bands), has_several ? scores.label : ""});
    }
  }
  return chart;
}

}  // namespace

Chart loss_chart(const std::vector<SavedRun>& runs) {
  const bool is_logistic = std::ranges::none_of(
      runs, [](const SavedRun& run) { return run.curves.contains("val/objective"); });
  return over_epochs(runs, is_logistic ? "log loss" : "loss",
                     {{"train/loss", Series::kLine},
                      {is_logistic ? "val/logloss" : "val/objective", Series::kDashedAndDotted}});
}

Chart figure_chart(const std::vector<SavedRun>& runs, const std::string& figure,
                   const std::string& title) {
  Chart chart{"epochs", title};
  for (const auto& [split, style] :
       {std::pair{"val/", Series::kDotted}, {"test/", Series::kDots}}) {
    const std::string own = split + figure, of_label = own + " of ";
    for (size_t number = 0; number < runs.size(); ++number) {
      const auto& curves = runs[number].curves;
      const auto is_of_label = [&](const auto& curve) { return curve.first.starts_with(of_label); };
      const bool has_labels = std::ranges::any_of(curves, is_of_label);
      for (const auto& curve : curves) {
        if (has_labels ? !is_of_label(curve) : curve.first != own) continue;
        chart.series.push_back({number, fmt::format("{}, {}", runs[number].name, curve.first),
                                style, curve.second,
                                has_labels ? curve.first.substr(of_label.size()) : ""});
      }
    }
  }
  return chart;
}

Chart throughput_chart(const std::vector<SavedRun>& runs) {
  Chart chart = over_epochs(runs, "samples/s", {{"train/samples_per_second", Series::kLine}});
  chart.starts_at_zero = true;
  return chart;
}

Chart roc_chart(const std::vector<SavedRun>& runs) {
  return of_scores({"false positive rate", "true positive rate"}, runs, Series::kLine, roc_points,
                   [](const SavedRun::Scores& scores) { return scores.task == "binary"; });
}

Chart calibration_chart(const std::vector<SavedRun>& runs) {
  return of_scores(
      {.x_title = "predicted rate", .y_title = "real rate", .may_be_logarithmic = true}, runs,
      Series::kDotted, rate_points, &SavedRun::Scores::are_probabilities);
}

Chart means_chart(const std::vector<SavedRun>& runs, const std::string& label) {
  return of_scores({"predicted mean", "real mean"}, runs, Series::kDotted, mean_points,
                   [&](const SavedRun::Scores& scores) {
                     return scores.label == label && !scores.are_probabilities();
                   });
}

}  // namespace hotrow
