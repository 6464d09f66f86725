#include "report/html/curves.h"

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
  if (total.positives <= 0 || total.positives >= total.rows) return {};
  std::vector<ChartPoint> points = {{0, 0}};
  ScoreBand above;
  for (const ScoreBand& band : std::views::reverse(bands)) {
    above += band;
    points.push_back({1.0 * (above.rows - above.positives) / (total.rows - total.positives),
                      1.0 * above.positives / total.positives});
  }
  return points;
}

std::vector<ChartPoint> calibration_points(const std::vector<ScoreBand>& bands) {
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
      points.push_back({group.probability_sum / group.rows, 1.0 * group.positives / group.rows});
  }
  return points;
}

Chart of_scores(Chart chart, const std::vector<SavedRun>& runs, Series::Style style,
                std::vector<ChartPoint> (*points_of)(const std::vector<ScoreBand>&)) {
  chart.has_diagonal = true;
  for (size_t number = 0; number < runs.size(); ++number) {
    for (const auto& [label, bands] : runs[number].scores) {
      chart.series.push_back({number, fmt::format("{}, {}", runs[number].name, label), style,
                              points_of(bands), runs[number].scores.size() > 1 ? label : ""});
    }
  }
  return chart;
}

}  // namespace

Chart loss_chart(const std::vector<SavedRun>& runs) {
  return over_epochs(runs, "log loss",
                     {{"train/loss", Series::kLine}, {"val/logloss", Series::kDashedAndDotted}});
}

Chart auc_chart(const std::vector<SavedRun>& runs) {
  return over_epochs(runs, "AUC", {{"val/auroc", Series::kDotted}, {"test/auroc", Series::kDots}});
}

Chart throughput_chart(const std::vector<SavedRun>& runs) {
  Chart chart = over_epochs(runs, "samples/s", {{"train/samples_per_second", Series::kLine}});
  chart.starts_at_zero = true;
  return chart;
}

Chart roc_chart(const std::vector<SavedRun>& runs) {
  return of_scores({"false positive rate", "true positive rate"}, runs, Series::kLine, roc_points);
}

Chart calibration_chart(const std::vector<SavedRun>& runs) {
  return of_scores({"predicted rate", "real rate"}, runs, Series::kDotted, calibration_points);
}

}  // namespace hotrow
