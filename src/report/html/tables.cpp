#include "report/html/tables.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "base/text.h"

namespace hotrow {
namespace {

Html number_cells(std::initializer_list<std::string> texts) {
  Html cells;
  for (const std::string& text : texts) cells += Html(R"(<td class="number">{}</td>)", text);
  return cells;
}

/// Headings after the first are those of numbers, but for the last `texts`.
Html table_of(const std::vector<std::string>& headings, size_t texts, const Html& rows) {
  if (rows.empty()) return {};
  Html head;
  for (size_t i = 0; i < headings.size(); ++i) {
    const bool is_number = i > 0 && i + texts < headings.size();
    head += Html(R"(<th class="{}">{}</th>)", is_number ? "number" : "", headings[i]);
  }
  return Html("<table><tr>{}</tr>\n{}</table>", head, rows);
}

/// A row for each name, largest first, with a bar for each run.
Html bars_of(const std::vector<SavedRun>& runs, SavedRun::Figures SavedRun::* figures,
             std::string (*text_of)(double)) {
  std::map<std::string, std::map<size_t, double>> values;
  std::map<std::string, double> largest;
  double longest = 1e-100;
  for (size_t run = 0; run < runs.size(); ++run) {
    for (const auto& [name, value] : runs[run].*figures) {
      values[name][run] = value;
      double& own = largest.try_emplace(name, value).first->second;
      own = std::max(own, value);
      longest = std::max(longest, value);
    }
  }
  SavedRun::Figures order(largest.begin(), largest.end());
  std::ranges::stable_sort(order, std::greater(), &SavedRun::Figures::value_type::second);
  Html rows;
  for (const auto& [name, unused] : order) {
    Html bars;
    for (const auto& [run, value] : values[name]) {
      bars += Html(
          R"(<div class="bar" title="{}"><span style="width:{:.1f}%;background:{}"></span>{}</div>)",
          runs[run].name, 1 + 65 * std::max(value, 0.0) / longest, colour_of(run), text_of(value));
    }
    rows += Html("<tr><td class=\"long\">{}</td><td class=\"bars\">{}</td></tr>\n", name, bars);
  }
  return rows.empty() ? rows : Html("<table>{}</table>", rows);
}

}  // namespace

Html overview_table(const std::vector<SavedRun>& runs) {
  std::vector<std::pair<std::string, std::string>> shown = {
      {"val_auroc", "Val AUC"},           {"val_grouped_auroc", "Grouped AUC"},
      {"val_logloss", "Log loss"},        {"val_accuracy", "Accuracy"},
      {"val_rmse", "Val RMSE"},           {"val_r2", "R2"},
      {"val_calibration", "Calibration"}, {"test_auroc", "Test AUC"},
      {"test_accuracy", "Test accuracy"}, {"test_rmse", "Test RMSE"}};
  for (const std::string& at : cutoffs_of(runs, "ndcg")) {
    shown.insert(shown.end(), {{"val_hr" + at, "Val HR" + at},
                               {"val_ndcg" + at, "NDCG" + at},
                               {"val_coverage" + at, "Coverage"},
                               {"val_popular_hr" + at, "Most popular, HR" + at},
                               {"test_hr" + at, "Test HR" + at},
                               {"test_ndcg" + at, "Test NDCG" + at}});
  }
  std::erase_if(shown, [&](const auto& figure) {
    return std::ranges::none_of(
        runs, [&](const SavedRun& run) { return run.figures.contains(figure.first); });
  });
  std::vector<std::string> headings = {"Run"};
  for (const auto& [name, heading] : shown) headings.emplace_back(heading);
  headings.insert(headings.end(), {"Steps", "Samples/s", "State", "Precision", "Device"});
  Html rows;
  for (size_t number = 0; const SavedRun& run : runs) {
    Html cells;
    for (const auto& [name, heading] : shown)
      cells += number_cells(
          {run.figures.contains(name) ? fmt::format("{:.4f}", run.figures.at(name)) : ""});
    for (const char* name : {"steps", "samples_per_second"})
      cells += number_cells(
          {run.figures.contains(name) ? format_count(std::llround(run.figures.at(name))) : ""});
    rows += Html("<tr><td class=\"long\">{}{}</td>{}<td>{}</td><td>{}</td><td>{}</td></tr>\n",
                 swatch(number++), run.name, cells,
                 run.ending.empty() ? "still going, or ended early" : run.ending, run.precision,
                 run.hardware);
  }
  return table_of(headings, 3, rows);
}

Html figures_table(const std::vector<SavedRun>& runs, const char* heading,
                   std::vector<std::pair<std::string, SavedRun::Figures>> SavedRun::* lists) {
  std::vector<std::string> headings = {heading};
  for (const SavedRun& run : runs) {
    for (const auto& [entry, figures] : run.*lists) {
      for (const auto& [name, value] : figures) {
        if (std::count(headings.begin() + 1, headings.end(), name) == 0) headings.push_back(name);
      }
    }
  }
  Html rows;
  for (size_t number = 0; number < runs.size() && headings.size() > 1; ++number) {
    for (const auto& [entry, figures] : runs[number].*lists) {
      Html cells;
      for (const std::string& name : std::span(headings).subspan(1)) {
        const auto found = std::ranges::find(figures, name, &SavedRun::Figures::value_type::first);
        const bool is_large = found != figures.end() && std::abs(found->second) >= 1e3 &&
                              std::abs(found->second) < 1e15;
        cells += number_cells({found == figures.end() ? ""
                               : is_large             ? format_count(std::llround(found->second))
                                                      : fmt::format("{:.4g}", found->second)});
      }
      rows += Html("<tr><td class=\"long\">{}{}</td>{}</tr>\n", swatch(number), entry, cells);
    }
  }
  std::ranges::transform(headings, headings.begin(), title_of);
  return table_of(headings, 0, rows);
}

Html warning_list(const std::vector<SavedRun>& runs) {
  Html list;
  for (size_t number = 0; number < runs.size(); ++number) {
    for (const std::string& text : runs[number].warnings) {
      list += Html("<p class=\"warning\">{}<b>Warning in {}:</b> {}</p>\n", swatch(number),
                   runs[number].name, text);
    }
  }
  return list;
}

Html step_time_bars(const std::vector<SavedRun>& runs) {
  return bars_of(runs, &SavedRun::step_seconds,
                 [](double seconds) { return fmt::format("{:.3f} ms", 1e3 * seconds); });
}

Html feature_worth_bars(const std::vector<SavedRun>& runs) {
  return bars_of(runs, &SavedRun::feature_worth,
                 [](double auc) { return fmt::format("{:.4f}", auc); });
}

Html memory_table(const std::vector<SavedRun>& runs) {
  Html rows;
  for (size_t number = 0; number < runs.size(); ++number) {
    for (int rank = 0; const auto& [tables, dense, batches, cached] : runs[number].ranks) {
      rows += Html("<tr><td>{}{}</td>{}</tr>\n", swatch(number), rank++,
                   number_cells({format_bytes(tables), format_bytes(dense), format_bytes(batches),
                                 cached > 0 ? format_count(cached) : "all"}));
    }
  }
  return table_of({"Rank", "Embeddings", "Dense", "Batches", "Resident rows"}, 0, rows);
}

Html sharding_table(const std::vector<SavedRun>& runs) {
  Html rows;
  for (size_t number = 0; number < runs.size(); ++number) {
    for (const SavedRun::Table& table : runs[number].tables) {
      rows += Html(
          "<tr><td class=\"long\">{}{}</td>{}<td>{}</td></tr>\n", swatch(number), table.feature,
          number_cells({format_count(table.rows), format_bytes(table.bytes)}), table.place);
    }
  }
  return table_of({"Feature", "Rows", "Size", "Place"}, 1, rows);
}

Html settings_table(const std::vector<SavedRun>& runs) {
  std::set<std::string> names;
  Html head("<th>Option</th>");
  for (size_t number = 0; const SavedRun& run : runs) {
    head += Html(R"(<th class="long">{}{}</th>)", swatch(number++), run.name);
    for (const auto& [name, value] : run.options) names.insert(name);
  }
  Html differing, alike;
  for (const std::string& name : names) {
    std::set<std::string> values;
    Html cells;
    for (const SavedRun& run : runs) {
      const std::string value = run.options.contains(name) ? run.options.at(name) : "";
      values.insert(value);
      cells += Html(R"(<td class="long">{}</td>)", value);
    }
    const bool differs = values.size() > 1;
    (differs ? differing : alike) +=
        Html("<tr><td class=\"{}\">{}</td>{}</tr>\n", differs ? "differs" : "", name, cells);
  }
  return names.empty() ? Html() : Html("<table><tr>{}</tr>\n{}{}</table>", head, differing, alike);
}

}  // namespace hotrow
