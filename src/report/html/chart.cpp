#include "report/html/chart.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace hotrow {
namespace {

constexpr double kChartWidth = 440, kChartHeight = 270;
constexpr double kPlotLeft = 62, kPlotRight = kChartWidth - 14;
constexpr double kPlotTop = 8, kPlotBottom = kChartHeight - 38;
/// More would only grow the page.
constexpr size_t kMostPoints = 500;
constexpr size_t kMostDots = 60;

/// The number that is `count` steps from 1 in ... 0.5, 1, 2, 5, 10 ...
double round_number(int count) {
  const int power = static_cast<int>(std::floor(count / 3.0));
  return std::array{1, 2, 5}[count - 3 * power] * std::pow(10, power);
}

/// From a round number to a round number, in round steps.
class Axis {
 public:
  Axis(double least, double most, double from, double to, bool is_logarithmic)
      : from_(from),
        to_(to),
        is_logarithmic_(is_logarithmic),
        ticks_(is_logarithmic ? growing_ticks(least, most) : even_ticks(least, most)) {}

  double place(double value) const {
    const auto scaled = [&](double x) {
      return is_logarithmic_ ? std::log(std::clamp(x, ticks_.front(), ticks_.back())) : x;
    };
    const double first = scaled(ticks_.front());
    return from_ + (to_ - from_) * (scaled(value) - first) / (scaled(ticks_.back()) - first);
  }
  const std::vector<double>& ticks() const { return ticks_; }

 private:
  static std::vector<double> even_ticks(double least, double most) {
    constexpr double kTiny = 1e-100;
    if (most - least <= std::max(kTiny, 1e-6 * std::abs(most))) {
      const double room = std::abs(most) < kTiny ? 1 : std::abs(most) / 20;
      most += room;
      if (least != 0) least -= room;
    }
    const double rough = (most - least) / 6;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    const double step = power * (rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    const double first = std::floor(least / step + 1e-9);
    std::vector<double> ticks;
    for (int i = 0; i <= std::ceil(most / step - 1e-9) - first; ++i)
      ticks.push_back((first + i) * step);
    return ticks;
  }

  static std::vector<double> growing_ticks(double least, double most) {
    // A long axis has room for the powers of ten only.
    const int step = most > 200 * least ? 3 : 1;
    int count = 3 * static_cast<int>(std::floor(std::log10(least)));
    while (round_number(count + step) <= least) count += step;
    std::vector<double> ticks = {round_number(count)};
    while (ticks.back() < most) ticks.push_back(round_number(count += step));
    return ticks;
  }

  double from_, to_;
  bool is_logarithmic_;
  std::vector<double> ticks_;
};

std::string tick_text(double value) {
  if (std::abs(value) >= 1e6 && std::abs(value) < 1e10) return fmt::format("{:g}M", value / 1e6);
  if (std::abs(value) >= 1e4 && std::abs(value) < 1e6) return fmt::format("{:g}k", value / 1e3);
  return fmt::format("{:g}", value);
}

/// The means of neighbouring points.
std::vector<ChartPoint> thinned(const std::vector<ChartPoint>& points) {
  const size_t group = points.size() / kMostPoints + 1;
  std::vector<ChartPoint> means;
  for (size_t first = 0; first < points.size(); first += group) {
    const size_t count = std::min(group, points.size() - first);
    ChartPoint& mean = means.emplace_back();
    for (size_t i = first; i < first + count; ++i)
      mean = {mean.x + points[i].x / count, mean.y + points[i].y / count, points[i].margin};
  }
  return means;
}

Html draw_series(const Series& series, const Axis& x, const Axis& y) {
  const std::string colour = colour_of(series.run);
  const bool has_dots = series.style == Series::kDots || series.points.size() == 1 ||
                        (series.style != Series::kLine && series.points.size() <= kMostDots);
  std::string path;
  Html dots;
  for (const ChartPoint& point : series.points) {
    path += fmt::format("{:.1f},{:.1f} ", x.place(point.x), y.place(point.y));
    if (!has_dots) continue;
    if (point.margin > 0) {
      dots +=
          Html(R"(<path stroke="{}" stroke-width="2" d="M{:.1f} {:.1f}V{:.1f}"/>)", colour,
               x.place(point.x), y.place(point.y - point.margin), y.place(point.y + point.margin));
    }
    dots += Html(
        R"(<circle cx="{:.1f}" cy="{:.1f}" r="3" fill="{}"><title>{}: {:.5g} at {:.4g}</title></circle>)",
        x.place(point.x), y.place(point.y), colour, series.name, point.y, point.x);
  }
  if (series.style == Series::kDots) return dots;
  if (!series.caption.empty()) {
    const ChartPoint& middle = series.points[series.points.size() / 2];
    // Near the right edge it goes before its point.
    const bool is_far_right = x.place(middle.x) > kPlotRight - 80;
    dots += Html(R"(<text x="{:.1f}" y="{:.1f}" style="fill:{};text-anchor:{}">{}</text>)",
                 x.place(middle.x) + (is_far_right ? -6 : 6), y.place(middle.y) + 12, colour,
                 is_far_right ? "end" : "start", series.caption);
  }
  return Html(R"(<polyline class="{}" stroke="{}" points="{}"><title>{}</title></polyline>{})",
              series.style == Series::kDashedAndDotted ? "dashed" : "", colour, path, series.name,
              dots);
}

Html draw_axes(const Chart& chart, const Axis& x, const Axis& y) {
  Html axes;
  const auto rule = [&](double x1, double y1, double x2, double y2) {
    axes += Html(R"(<path class="grid" d="M{:.1f} {:.1f}L{:.1f} {:.1f}"/>)", x1, y1, x2, y2);
  };
  for (const double tick : x.ticks()) {
    rule(x.place(tick), kPlotTop, x.place(tick), kPlotBottom);
    axes += Html(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", x.place(tick),
                 kPlotBottom + 16, tick_text(tick));
  }
  for (const double tick : y.ticks()) {
    rule(kPlotLeft, y.place(tick), kPlotRight, y.place(tick));
    axes += Html(R"(<text x="{}" y="{:.1f}" text-anchor="end">{}</text>)", kPlotLeft - 6,
                 y.place(tick) + 4, tick_text(tick));
  }
  if (chart.has_diagonal) rule(kPlotLeft, kPlotBottom, kPlotRight, kPlotTop);
  axes += Html(R"(<text x="{}" y="{}" text-anchor="middle">{}</text>)",
               (kPlotLeft + kPlotRight) / 2, kChartHeight - 4, chart.x_title);
  return axes += Html(
             R"svg(<text transform="translate(11 {}) rotate(-90)" text-anchor="middle">{}</text>)svg",
             (kPlotTop + kPlotBottom) / 2, chart.y_title);
}

}  // namespace

Html draw_chart(const Chart& chart) {
  constexpr double kFar = std::numeric_limits<double>::infinity();
  std::vector<Series> all = chart.series;
  std::erase_if(all, [](const Series& series) { return series.points.empty(); });
  if (all.empty()) return {};
  ChartPoint most{0, -kFar};
  double least = chart.starts_at_zero || chart.has_diagonal ? 0 : kFar;
  double nearest_to_zero = kFar;
  for (Series& series : all) {
    series.points = thinned(series.points);
    for (const ChartPoint& point : series.points) {
      most = {std::max(most.x, point.x), std::max(most.y, point.y + point.margin)};
      least = std::min({least, point.y - point.margin, chart.has_diagonal ? point.x : least});
      nearest_to_zero = std::min({nearest_to_zero, point.x, point.y});
    }
  }
  if (chart.has_diagonal) most.x = most.y = std::max(most.x, most.y);
  const bool is_logarithmic = chart.may_be_logarithmic && nearest_to_zero > 1e-12 &&
                              most.x > 10 * nearest_to_zero && most.x < 1e12;
  if (is_logarithmic) least = nearest_to_zero;
  const Axis x(chart.has_diagonal ? least : 0, most.x, kPlotLeft, kPlotRight, is_logarithmic);
  const Axis y(least, most.y, kPlotBottom, kPlotTop, is_logarithmic);
  Html drawing = draw_axes(chart, x, y);
  for (const Series& series : all) drawing += draw_series(series, x, y);
  return Html(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{} against {}">{}</svg>)",
              kChartWidth, kChartHeight, chart.y_title, chart.x_title, drawing);
}

}  // namespace hotrow
