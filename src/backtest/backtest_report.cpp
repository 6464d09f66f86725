#include "backtest/backtest_report.h"

#include <nlohmann/json.hpp>
#include "base/text.h"
#include "report/html/chart.h"

namespace hotrow {
namespace {

constexpr const char* kOnErrors =
    "Each figure is a mean over the scored periods. +- is one standard error of the difference "
    "from "
    "period to period, and a bar spans two on each side.";

std::string shown_mean(const std::optional<Estimate>& estimate) {
  return estimate ? fmt::format("{:#.4g}", estimate->mean) : "undefined";
}

std::string shown_difference(const BacktestResults& results, const Strategy& strategy,
                             size_t figure) {
  const std::optional<Estimate> estimate = results.difference(strategy, figure);
  if (!estimate || strategy.kind == Strategy::kNever) return "";
  const double size = std::abs(results.mean(strategy, figure)->mean);
  const int decimals = std::clamp(3 - static_cast<int>(std::floor(std::log10(size + 1e-12))), 0, 8);
  return fmt::format("{:+.{}f}", estimate->mean, decimals) +
         (estimate->error ? fmt::format(" +- {:.{}f}", *estimate->error, decimals) : "");
}

std::string heading_of(const Headline& figure) {
  return fmt::format("{} ({} is better)", figure.name, figure.is_more_better ? "more" : "less");
}

std::string summary_of(const BacktestResults& results) {
  return fmt::format(
      "The first model trained on {} period{} with {} rows, in {:.1f} s. The next {}, from {} to "
      "{}, were each scored before any model had learned from them.",
      results.first_periods, results.first_periods == 1 ? "" : "s",
      format_count(results.first_rows), results.first_seconds, results.periods.size(),
      results.periods.front(), results.periods.back());
}

/// Such as "   |  --o--", where the upright line is no difference.
std::vector<std::string> bars_in_letters(const BacktestResults& results, size_t figure) {
  constexpr int kWidth = 24;
  std::vector<Estimate> estimates;
  double least = 0, most = 0;
  for (const Strategy& strategy : results.strategies) {
    const Estimate& one =
        estimates.emplace_back(results.difference(strategy, figure).value_or(Estimate()));
    least = std::min(least, one.mean - 2 * one.error.value_or(0));
    most = std::max(most, one.mean + 2 * one.error.value_or(0));
  }
  const auto place = [&](double value) {
    return most > least ? std::lround((value - least) / (most - least) * (kWidth - 1)) : 0;
  };
  std::vector<std::string> bars;
  for (const auto& [mean, error] : estimates) {
    std::string& bar = bars.emplace_back(kWidth, ' ');
    std::fill(bar.begin() + place(mean - 2 * error.value_or(0)),
              bar.begin() + place(mean + 2 * error.value_or(0)) + 1, '-');
    bar[place(0)] = '|';
    if (bars.size() > 1) bar[place(mean)] = 'o';
    bar.erase(bar.find_last_not_of(' ') + 1);
  }
  return bars;
}

Html cards_of(const BacktestResults& results, size_t figure) {
  const Headline& headline = results.figures()[figure];
  const std::string against = headline.name + " against never retraining";
  Chart by_period{.x_title = "Scored period", .y_title = against};
  Chart by_cost{.x_title = "Seconds of training", .y_title = against};
  Html rows;
  for (size_t number = 0; const Strategy& strategy : results.strategies) {
    rows += Html(
        R"(<tr><td>{}{}</td><td class="number">{}</td><td class="number">{}</td><td class="number">{}</td><td class="number">{:.1f}</td></tr>)",
        swatch(number), strategy.name(), shown_mean(results.mean(strategy, figure)),
        shown_difference(results, strategy, figure), strategy.runs, strategy.seconds);
    Series& line = by_period.series.emplace_back(Series{number, strategy.name(), Series::kDotted});
    for (size_t period = 0; period < results.periods.size(); ++period) {
      if (const auto difference = results.difference_in(period, strategy, figure))
        line.points.push_back({period + 1.0, *difference});
    }
    if (const auto gain = results.difference(strategy, figure)) {
      by_cost.series.push_back({number,
                                strategy.name(),
                                Series::kDots,
                                {{strategy.seconds, gain->mean, 2 * gain->error.value_or(0)}}});
    }
    ++number;
  }
  constexpr const char* kUndefined = "No period defines this figure.";
  const Html table(
      R"(<table><tr><th>Strategy</th><th class="number">Mean</th><th class="number">Against never</th><th class="number">Runs</th><th class="number">Seconds</th></tr>{}</table>)",
      rows);
  return Html(
      R"(<div class="cards">{}</div><div class="cards">{}{}</div>)",
      card(heading_of(headline), kOnErrors, table, ""),
      card("What each strategy gains, and what it costs",
           "A bar spans two standard errors on each side.", draw_chart(by_cost), kUndefined),
      card("Period by period", "The colours are those of the strategies above.",
           draw_chart(by_period), kUndefined));
}

}  // namespace

std::string backtest_to_text(const BacktestResults& results) {
  constexpr const char* kRow = "{:<31} {:>9}  {:>20} {:>5} {:>8}  {}\n";
  std::string text = summary_of(results) + "\n";
  for (size_t figure = 0; figure < results.figures().size(); ++figure) {
    text += fmt::format("\n{}\n", heading_of(results.figures()[figure]));
    text +=
        fmt::format(kRow, "Strategy", "Mean", "Against never", "Runs", "Seconds", "Against never");
    const std::vector<std::string> bars = bars_in_letters(results, figure);
    for (size_t number = 0; const Strategy& strategy : results.strategies) {
      text += fmt::format(kRow, strategy.name(), shown_mean(results.mean(strategy, figure)),
                          shown_difference(results, strategy, figure), strategy.runs,
                          fmt::format("{:.1f}", strategy.seconds), bars[number++]);
    }
  }
  text += fmt::format("\n{}", kOnErrors);
  for (const Strategy& strategy : results.strategies) {
    if (strategy.kept_starts == 0) continue;
    text += fmt::format(
        "\nNote: under \"{}\", {} of the {} updates validated worse, and left the model as it was.",
        strategy.name(), strategy.kept_starts, strategy.runs);
  }
  return text;
}

std::string backtest_to_json(const BacktestResults& results) {
  using Json = nlohmann::ordered_json;
  const auto or_null = [](const std::optional<double>& value) {
    return value ? Json(*value) : Json();
  };
  Json json = {{"version", 1},
               {"first_model",
                {{"periods", results.first_periods},
                 {"rows", results.first_rows},
                 {"seconds", results.first_seconds}}},
               {"periods", results.periods},
               {"rows", results.rows}};
  for (const Strategy& strategy : results.strategies) {
    Json entry = {{"name", strategy.name()},
                  {"runs", strategy.runs},
                  {"seconds", strategy.seconds},
                  {"kept_starting_model", strategy.kept_starts}};
    for (size_t figure = 0; figure < results.figures().size(); ++figure) {
      const auto mean = results.mean(strategy, figure),
                 difference = results.difference(strategy, figure);
      Json& own = entry["figures"][results.figures()[figure].name] = {
          {"mean", mean ? Json(mean->mean) : Json()},
          {"difference", difference ? Json(difference->mean) : Json()},
          {"standard_error", difference ? or_null(difference->error) : Json()}};
      for (const std::vector<Headline>& period : strategy.periods)
        own["periods"].push_back(or_null(period[figure].value));
    }
    json["strategies"].push_back(std::move(entry));
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string backtest_to_html(const BacktestResults& results) {
  Html body("<p>{}</p>", summary_of(results));
  for (size_t figure = 0; figure < results.figures().size(); ++figure)
    body += cards_of(results, figure);
  return whole_page("hotrow: backtest of " + results.data, body);
}

}  // namespace hotrow
