#include "cli/generate_command.h"

#include <limits>

#include "data/criteo/click_log.h"
#include "data/shop_log.h"
#include "task/binary/auc.h"

namespace hotrow {
namespace {

struct GenerateOptions {
  std::optional<Path> output;
  std::string format = "tsv";
  ClickLogOptions log{.rows = 1'000'000};
  std::string stem = "day_0";
  std::optional<int64_t> first_day, days;
  bool overwrite = false;
};

void add_generate_options(OptionTable& table, GenerateOptions& options) {
  constexpr Range<int64_t> kSeeds{0, std::numeric_limits<int64_t>::max()};
  table.path("output", options.output,
             "The file to write, or with --format npy the directory [required]");
  table.integer("rows", options.log.rows, {1, int64_t{1} << 40},
                "How many rows to write [1000000]");
  table.add("format", "tsv|npy|events",
            "What to write: a click log in Criteo's text format (tsv) or in TorchRec's .npy files "
            "(npy), or a shop's event log as CSV (events) [tsv]",
            [&options](const std::string& text) {
              options.format = text;
              if (text == "tsv" || text == "npy" || text == "events") return;
              throw OptionError("--format has {}. Use tsv, npy or events.", quote(text));
            });
  table.add("stem", "NAME", "What the names of the .npy files start with [day_0]",
            [&options](const std::string& text) { options.stem = text; });
  table.integer("days", options.days, {1, 10'000}, "How many days an event log covers [7]");
  table.integer("first_day", options.first_day, {0, 10'000},
                "The day on which an event log starts, counted from 0 [0]");
  table.integer("seed", options.log.seed, kSeeds,
                "The random seed. Another seed gives other rows from the same hidden model [0]");
  table.integer("world", options.log.world, kSeeds,
                "The seed of the hidden model that decides the labels. Keep it the same for "
                "training and test data [0]");
  table.flag("overwrite", options.overwrite, "Replace files that exist");
}

}  // namespace

int run_generate(const Call& call) {
  GenerateOptions options;
  OptionTable table;
  add_generate_options(table, options);
  if (!call.parse(table)) return 0;
  if (!options.output) throw OptionError("There is no output. Try: hotrow generate clicks.tsv");
  const Path& output = *options.output;
  const bool is_npy = options.format == "npy", is_shop = options.format == "events";
  if (!is_shop && (options.days || options.first_day))
    throw OptionError("--days and --first_day are for an event log. Add --format events.");
  for (const char* part : {"dense", "sparse", "labels"}) {
    const Path file = is_npy ? output / fmt::format("{}_{}.npy", options.stem, part) : output;
    if (options.overwrite || !std::filesystem::exists(file)) continue;
    throw OptionError("{} already exists. Choose another name, or add --overwrite.", file.native());
  }

  const ClickLogSummary log =
      is_shop  ? write_shop_log(output, options.log, options.first_day.value_or(0),
                                options.days.value_or(7))
      : is_npy ? write_click_log_npy(output, options.stem, options.log)
               : write_click_log_text(output, options.log);
  ScoreCollector best;
  best.add(log.logits, log.labels);
  const std::optional<double> auroc = best.metrics()[kAuroc];
  call.console.say("Wrote {} synthetic rows to {}: {} rate {:.3f}, best possible AUC {}.",
                   format_count(options.log.rows), output.native(), is_shop ? "purchase" : "click",
                   log.click_rate, auroc ? fmt::format("{:.3f}", *auroc) : "undefined");
  return 0;
}

}  // namespace hotrow
