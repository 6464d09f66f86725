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
  constexpr const char* kNoDetails = "The run has not kept them.";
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
  const std::set<std::string> cutoffs = next_item_cutoffs(runs);
  const bool has_auc =
      has_task("binary") || (amounts.empty() && !has_task("multiclass") && cutoffs.empty());

  Html cards = card("Loss", "Training is solid, and validation is dashed.",
                    draw_chart(loss_chart(runs)), kNoSteps);
  constexpr const char* kSplits = "On the validation set. A dot off the line is the test set.";
  for (const std::string& at : cutoffs) {
    for (const auto& [figure, title] :
         {std::pair{"hr" + at, "HR" + at}, {"ndcg" + at, "NDCG" + at}})
      cards += card(title, kSplits, draw_chart(figure_chart(runs, figure, title)), kNoScores);
  }
  for (const auto& [is_shown, figure, title] : {std::tuple{has_auc, "auroc", "AUC"},
                                                {has_task("multiclass"), "accuracy", "Accuracy"},
                                                {!amounts.empty(), "r2", "R2"}}) {
    if (!is_shown) continue;
    cards += card(title, kSplits, draw_chart(figure_chart(runs, figure, title)), kNoScores);
  }
  cards += card("Throughput", "Of all ranks, without evaluation.",
                draw_chart(throughput_chart(runs)), kNoSteps);
  if (has_auc)
    cards += card("ROC", "Of the saved model, or the latest validation.",
                  draw_chart(roc_chart(runs)), kNoScores);
  if (has_auc || has_task("multiclass")) {
    cards += card(
        "Calibration",
        fmt::format("Each dot is about a tenth of the rows.{}",
                    has_task("multiclass") ? " Of several classes, it is for the likeliest." : ""),
        draw_chart(calibration_chart(runs)), kNoScores);
  }
  for (const std::string& label : amounts) {
    cards += card("Calibration of " + label, "Each dot is about a tenth of the rows.",
                  draw_chart(means_chart(runs, label)), kNoScores);
  }
  for (const Html& one :
       {card("What each feature is worth",
             fmt::format("The {} that is lost when it is shuffled.",
                         fmt::join(worth_metrics, " or ")),
             feature_worth_bars(runs), "It has not been measured."),
        card("Where a step's time goes", "On rank 0.", step_time_bars(runs),
             "No step has been timed. --profile times all from the third on."),
        card("Memory", "Of each rank's device, with optimiser state.", memory_table(runs),
             kNoDetails),
        card("Tables", "Their sizes include optimiser state.", sharding_table(runs), kNoDetails)}) {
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
