#include "report/html/report.h"

#include <fmt/ranges.h>

#include <set>

#include "base/error.h"
#include "report/html/curves.h"
#include "report/html/tables.h"

namespace hotrow {
namespace {

Html body_of(const std::vector<SavedRun>& runs) {
  constexpr const char* kNoSteps = "No step has been logged.";
  constexpr const char* kNoScores = "No evaluation has been kept.";
  constexpr const char* kNoDetails = "This run did not record these details.";
  const auto has = [&](const auto& test) {
    return std::ranges::any_of(
        runs, [&](const SavedRun& run) { return std::ranges::any_of(run.scores, test); });
  };
  const auto has_task = [&](std::string_view task) {
    return has([&](const SavedRun::Scores& scores) { return scores.task == task; });
  };
  std::set<std::string> amounts, worth_metrics;
  for (const SavedRun& run : runs) {
    worth_metrics.insert(run.worth_metric);
    for (const SavedRun::Scores& scores : run.scores) {
      if (!scores.are_probabilities()) amounts.insert(scores.label);
    }
  }
  const std::set<std::string> cutoffs = cutoffs_of(runs, "hr");
  const bool has_auc =
      has_task("binary") || (amounts.empty() && !has_task("multiclass") && cutoffs.empty());

  Html cards = card("Loss", "Training is solid, and validation is dashed.",
                    draw_chart(loss_chart(runs)), kNoSteps);
  constexpr const char* kSplits = "On the validation set. A dot off the line is the test set.";
  std::vector<std::string> figures;
  for (const auto& [is_shown, figure] : {std::pair{has_auc, "auroc"},
                                         {has_figure(runs, "grouped_auroc"), "grouped_auroc"},
                                         {has_task("multiclass"), "accuracy"},
                                         {!amounts.empty(), "r2"}}) {
    if (is_shown) figures.emplace_back(figure);
  }
  for (const char* figure : {"hr", "ndcg"}) {
    for (const std::string& at : cutoffs_of(runs, figure)) figures.push_back(figure + at);
  }
  if (has_figure(runs, "mrr")) figures.emplace_back("mrr");
  for (const std::string& figure : figures) {
    const std::string title = title_of(figure);
    cards += card(title, kSplits, draw_chart(figure_chart(runs, figure, title)), kNoScores);
  }
  cards += card("Throughput", "Over all ranks, not counting evaluation.",
                draw_chart(throughput_chart(runs)), kNoSteps);
  if (has_auc)
    cards += card("ROC", "For the saved model, or else the latest validation.",
                  draw_chart(roc_chart(runs)), kNoScores);
  if (has_auc || has_task("multiclass")) {
    cards += card(
        "Calibration",
        fmt::format(
            "Each dot is a group of rows, with a bar of two standard errors. On the diagonal, the "
            "predictions are right.{}",
            has_task("multiclass") ? " With several classes, it shows the likeliest one." : ""),
        draw_chart(calibration_chart(runs)), kNoScores);
  }
  for (const std::string& label : amounts) {
    cards += card("Calibration of " + label, "Each dot is about a tenth of the rows.",
                  draw_chart(means_chart(runs, label)), kNoScores);
  }
  for (const Html& one :
       {card("Feature importance",
             fmt::format("The {} that is lost when the feature's values are shuffled.",
                         fmt::join(worth_metrics, " or ")),
             feature_worth_bars(runs), "It has not been measured."),
        card("Where a step's time goes", "On rank 0.", step_time_bars(runs),
             "No step has been timed. Train with --profile to time every step."),
        card("Memory", "On each rank's device, including optimiser state.", memory_table(runs),
             kNoDetails),
        card("Embedding tables", "Their sizes include optimiser state.", sharding_table(runs),
             kNoDetails)}) {
    cards += one;
  }
  Html wide;
  for (const auto& [title, heading, rows] :
       {std::tuple{"Each label, on the validation set", "Label", &SavedRun::labels},
        {"What --time_budget tried", "Trial", &SavedRun::trials}}) {
    if (const Html table = figures_table(runs, heading, rows); !table.empty())
      wide += Html(R"(<div class="cards">{}</div>)", card(title, "", table, ""));
  }
  return Html(R"(<section><div class="content">{}</div>{}</section>{}
<div class="cards">{}</div><div class="cards">{}</div>)",
              overview_table(runs), warning_list(runs), wide, cards,
              card("Settings", runs.size() > 1 ? "Those that differ come first." : "",
                   settings_table(runs), kNoDetails));
}

}  // namespace

void write_report(const std::vector<Path>& directories, const Path& output, bool overwrite) {
  if (directories.empty()) throw OptionError("There is no run. Try: hotrow report run");
  if (output.extension() != ".html" && output.extension() != ".htm")
    throw OptionError("--output is {}. Give a name that ends in .html.", output.native());
  if (!overwrite && std::filesystem::exists(output)) {
    throw OptionError("{} already exists. Choose another --output, or add --overwrite.",
                      output.native());
  }
  std::vector<SavedRun> runs(directories.size());
  std::ranges::transform(directories, runs.begin(), SavedRun::read);
  const std::string title =
      runs.size() == 1 ? "hotrow: " + runs[0].name : fmt::format("hotrow: {} runs", runs.size());
  write_file_atomically(output, whole_page(title, body_of(runs)));
}

}  // namespace hotrow
