#include "report/html/report.h"

#include "base/error.h"
#include "report/html/curves.h"
#include "report/html/tables.h"

namespace hotrow {
namespace {

Html body_of(const std::vector<SavedRun>& runs) {
  constexpr const char* kNoSteps = "No step has been logged.";
  constexpr const char* kNoScores = "No evaluation has been kept.";
  constexpr const char* kNoDetails = "The run has not kept them.";
  Html cards;
  for (const Html& one :
       {card("Loss", "Training is solid, and validation is dashed.", draw_chart(loss_chart(runs)),
             kNoSteps),
        card("AUC", "On the validation set. A dot off the line is the test set.",
             draw_chart(auc_chart(runs)), kNoScores),
        card("Throughput", "Of all ranks, without evaluation.", draw_chart(throughput_chart(runs)),
             kNoSteps),
        card("ROC", "Of the saved model, or the latest validation.", draw_chart(roc_chart(runs)),
             kNoScores),
        card("Calibration", "Each dot is about a tenth of the rows.",
             draw_chart(calibration_chart(runs)), kNoScores),
        card("What each feature is worth", "The AUC that is lost when it is shuffled.",
             feature_worth_bars(runs), "It has not been measured."),
        card("Where a step's time goes", "On rank 0.", step_time_bars(runs),
             "No step has been timed. --profile times all from the third on."),
        card("Memory", "Of each rank's device, with optimiser state.", memory_table(runs),
             kNoDetails),
        card("Tables", "Their sizes include optimiser state.", sharding_table(runs), kNoDetails)}) {
    cards += one;
  }
  return Html(R"(<section><div class="content">{}</div>{}</section>
<div class="cards">{}</div><div class="cards">{}</div>)",
              overview_table(runs), warning_list(runs), cards,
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
