#include "report/html/saved_run.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/one_version.h"
#include "report/run_output.h"

namespace hotrow {
namespace {

constexpr int64_t kMostRunFileBytes = int64_t{1} << 30;

/// Read, and not mapped: a run that resumes shortens its log. Empty if there is no such file.
std::optional<std::string> text_of(const Path& path) {
  if (!std::filesystem::exists(path)) return std::nullopt;
  File file = File::open(path);
  if (file.size() > kMostRunFileBytes)
    throw DataError("{} has over 1 GiB, which is the limit. Leave this run out.", path.native());
  std::string text(file.size(), 0);
  text.resize(file.read(text));
  return text;
}

template <class Use>
void read_json(std::string_view text, const std::string& place, const Use& use) {
  try {
    use(nlohmann::json::parse(text));
  } catch (const nlohmann::json::exception& error) {
    throw DataError("{} is not as hotrow writes it: {}. Copy the run again, or leave it out.",
                    place, error.what());
  }
}

void require_known_version(const nlohmann::json& file, const Path& path) {
  if (file.at("version") == 1) return;
  throw DataError("{} is from a later hotrow. Use that one.", path.native());
}

SavedRun::Figures numbers_in(const nlohmann::json& object) {
  SavedRun::Figures figures;
  for (const auto& [name, value] : object.items()) {
    // Beyond this an axis could overflow.
    if (value.is_number() && std::abs(value.get<double>()) < 1e100)
      figures.emplace_back(name, value);
  }
  return figures;
}

void add_metrics_line(const nlohmann::json& line, SavedRun& run) {
  const std::string split = line.at("split");
  const double epoch = std::clamp<double>(line.at("epoch"), 0, 1e100);
  for (const auto& [name, value] : numbers_in(line)) {
    run.curves[fmt::format("{}/{}", split, name)].push_back({epoch, value});
    run.figures[split == "train" ? name : fmt::format("{}_{}", split, name)] = value;
  }
  const nlohmann::json labels = line.value("labels", nlohmann::json::object());
  for (const auto& [label, figures] : labels.items()) {
    for (const auto& [name, value] : numbers_in(figures))
      run.curves[fmt::format("{}/{} of {}", split, name, label)].push_back({epoch, value});
  }
  run.figures["steps"] = line.at("step");
  if (line.contains("feature_worth")) run.feature_worth = numbers_in(line["feature_worth"]);
}

void add_metrics_lines(std::string_view text, const Path& path, SavedRun& run) {
  for (int64_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    // A run that is going may be in the middle of its last line.
    if (line.size() == text.size() && line.find('\r') == std::string_view::npos &&
        !nlohmann::json::accept(line))
      return;
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (line.find_first_not_of(" \t\r") == std::string_view::npos) continue;
    read_json(line, fmt::format("{}: line {}", path.native(), number),
              [&](const nlohmann::json& record) { add_metrics_line(record, run); });
  }
}

void add_details(const nlohmann::json& details, SavedRun& run) {
  run.ending = details.at("ending");
  run.worth_metric = details.value("worth_metric", run.worth_metric);
  run.hardware = details.at("hardware");
  run.precision = details.at("precision");
  details.at("warnings").get_to(run.warnings);
  details.at("feature_worth").get_to(run.feature_worth);
  run.step_seconds = numbers_in(details.at("step_seconds"));
  for (const auto& [name, value] : details.at("options").items())
    run.options[name] = value.is_string() ? value.get<std::string>() : value.dump();
  for (const nlohmann::json& rank : details.at("ranks")) {
    run.ranks.push_back({rank.at("table_bytes"), rank.at("dense_bytes"), rank.at("batch_bytes"),
                         rank.at("cached_rows")});
  }
  for (const nlohmann::json& table : details.at("tables"))
    run.tables.push_back(
        {table.at("feature"), table.at("rows"), table.at("bytes"), table.at("place")});
  for (const nlohmann::json& label :
       details.at(details.at("val_bands").empty() ? "test_bands" : "val_bands")) {
    run.scores.push_back({label.at("label"), label.value("task", "binary")});
    run.labels.emplace_back(label.at("label"),
                            numbers_in(label.value("figures", nlohmann::json::object())));
    for (const nlohmann::json& band : label.at("bands"))
      run.scores.back().bands.push_back({band.at(0), band.at(1), band.at(2)});
  }
}

void add_summary(const nlohmann::json& summary, SavedRun& run) {
  run.ending = "finished";
  run.hardware = summary.at("hardware");
  run.precision = summary.at("precision");
  const SavedRun::Figures figures = numbers_in(summary);
  run.figures = {figures.begin(), figures.end()};
  for (const nlohmann::json& trial : summary.value("trials", nlohmann::json::array())) {
    run.trials.emplace_back(
        fmt::format("{}{}", run.trials.size(), trial.at("is_member") ? ", averaged" : ""),
        numbers_in(trial));
  }
  run.warnings = summary.value("warnings", run.warnings);
  if (summary.contains("feature_worth")) run.feature_worth = numbers_in(summary["feature_worth"]);
}

}  // namespace

SavedRun SavedRun::read(const Path& directory) {
  const Path log = directory / RunOutput::kMetricsFile;
  const auto find_log = [&]() -> const Path& {
    if (std::filesystem::exists(log)) return log;
    throw DataError("{} has no {}. Give the --output_dir of a run that has taken its first step.",
                    directory.native(), RunOutput::kMetricsFile);
  };
  // A run replaces the log before it writes the others. The log is read last, so that it has all
  // the steps of a summary.
  std::map<std::string, std::optional<std::string>> texts;
  read_one_version(find_log, [&](const Path& /*log*/) {
    for (const char* name :
         {RunOutput::kSummaryFile, RunOutput::kDetailsFile, RunOutput::kMetricsFile})
      texts[name] = text_of(directory / name);
  });
  SavedRun run{.name = directory.native()};
  add_metrics_lines(texts[RunOutput::kMetricsFile].value_or(""), log, run);
  for (const auto& [name, add] : {std::pair{RunOutput::kDetailsFile, &add_details},
                                  {RunOutput::kSummaryFile, &add_summary}}) {
    const Path path = directory / name;
    const std::optional<std::string>& text = texts[name];
    if (!text) continue;
    read_json(*text, path, [&, add = add](const nlohmann::json& file) {
      require_known_version(file, path);
      add(file, run);
    });
  }
  return run;
}

bool has_figure(const std::vector<SavedRun>& runs, const std::string& figure) {
  return std::ranges::any_of(runs, [&](const SavedRun& run) {
    return run.curves.contains("val/" + figure) || run.curves.contains("test/" + figure);
  });
}

std::set<std::string> cutoffs_of(const std::vector<SavedRun>& runs, const std::string& figure) {
  std::set<std::string> cutoffs;
  for (const SavedRun& run : runs) {
    for (const auto& [name, points] : run.curves) {
      if (!name.starts_with("val/" + figure + "@") && !name.starts_with("test/" + figure + "@"))
        continue;
      const std::string rest = name.substr(name.find('@'));
      cutoffs.insert(rest.substr(0, rest.find(' ')));
    }
  }
  return cutoffs;
}

std::string title_of(const std::string& figure) {
  std::string title = absl::StrReplaceAll(figure, {{"auroc", "AUC"},
                                                   {"f1", "F1"},
                                                   {"pr_auc", "PR AUC"},
                                                   {"logloss", "log loss"},
                                                   {"ndcg", "NDCG"},
                                                   {"hr@", "HR@"},
                                                   {"mrr", "MRR"},
                                                   {"rmse", "RMSE"},
                                                   {"mse", "MSE"},
                                                   {"normalized", "normalised"},
                                                   {"mae", "MAE"},
                                                   {"r2", "R2"},
                                                   {"_", " "}});
  if (!title.empty()) title[0] = absl::ascii_toupper(title[0]);
  return title;
}

}  // namespace hotrow
