#include "cli/commands.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <nlohmann/json.hpp>
#include <ostream>

#include "backend/ceiling.h"
#include "cli/arguments.h"
#include "data/click_log.h"
#include "train/train.h"

namespace hotrow {
namespace {

using Arguments = std::vector<std::string>;

void run_train(const CommandSyntax& syntax, const Arguments& arguments, Console& console) {
  TrainOptions options;
  OptionTable table;
  add_train_options(table, options);
  if (!parse_arguments(syntax, table, arguments, console)) return;
  for (const char* variable : {"WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE"}) {
    const char* ranks = std::getenv(variable);
    if (ranks == nullptr || std::strtol(ranks, nullptr, 10) <= 1) continue;
    throw Error("{} is {}, but this version trains on one rank. Start a single process.", variable,
                ranks);
  }
  train(options, console);
}

void run_generate(const CommandSyntax& syntax, const Arguments& arguments, Console& console) {
  constexpr Range<int64_t> kSeeds{0, std::numeric_limits<int64_t>::max()};
  ClickLogOptions options{.rows = 1'000'000};
  std::optional<Path> output;
  bool npy = false;
  std::string stem = "day_0";
  bool overwrite = false;
  OptionTable table;
  table.path("output", output, "The file, or for npy the directory");
  table.integer("rows", options.rows, {1, int64_t{1} << 40}, "[1000000]");
  table.add("format", "tsv|npy", "[tsv]", [&](const std::string& text) {
    npy = text == "npy";
    if (!npy && text != "tsv") throw OptionError("--format has {}. Use tsv or npy.", quote(text));
  });
  table.add("stem", "NAME", "Of the .npy files [day_0]",
            [&](const std::string& text) { stem = text; });
  table.integer("seed", options.seed, kSeeds, "Picks the rows [0]");
  table.integer("world", options.world, kSeeds, "Picks the hidden model of the clicks [0]");
  table.flag("overwrite", overwrite, "Replace what is there");
  if (!parse_arguments(syntax, table, arguments, console)) return;
  if (!output) throw OptionError("There is no output. Try: hotrow generate clicks.tsv");

  for (const char* part : {"dense", "sparse", "labels"}) {
    const Path file = npy ? *output / fmt::format("{}_{}.npy", stem, part) : *output;
    if (overwrite || !std::filesystem::exists(file)) continue;
    throw OptionError("{} already exists. Choose another name, or add --overwrite.", file.native());
  }
  const ClickLogSummary log =
      npy ? write_click_log_npy(*output, stem, options) : write_click_log_text(*output, options);
  ScoreCollector best;
  best.add(log.logits, log.labels);
  const std::optional<double> auroc = best.metrics().auroc;
  console.say("Wrote {} synthetic rows to {}: click rate {:.3f}, best possible AUC {}.",
              format_count(options.rows), output->native(), log.click_rate,
              auroc ? fmt::format("{:.3f}", *auroc) : "undefined");
}

void run_bench(const CommandSyntax& syntax, const Arguments& arguments, Console& console) {
  DeviceOptions options;
  bool ceiling = false;
  OptionTable table;
  table.flag("ceiling", ceiling, "Print the best matrix-product rate, as JSON");
  add_device_options(table, options);
  if (!parse_arguments(syntax, table, arguments, console)) return;
  if (!ceiling) throw OptionError("There is nothing to measure. Add --ceiling.");

  const Device device = open_device(options);
  const nlohmann::ordered_json result = {
      {"gflops", best_product_rate(*device.backend, device.precision)},
      {"precision", name_of(device.precision)},
      {"native", device.backend->is_native(device.precision)},
      {"hardware", device.backend->describe()}};
  console.say("{}", result.dump());
}

struct Command {
  CommandSyntax syntax;
  void (*run)(const CommandSyntax&, const Arguments&, Console&);
};

void dispatch(const Arguments& arguments, Console& console) {
  const std::vector<Command> commands = {
      {{"train", "Train a DLRM or DCNv2 click model"}, run_train},
      {{"generate", "Write a synthetic click log that a model can learn", "output"}, run_generate},
      {{"bench", "Measure this machine"}, run_bench}};
  const std::string name = arguments.empty() ? "" : arguments.front();
  for (const Command& command : commands) {
    if (name != command.syntax.name) continue;
    return command.run(command.syntax, {arguments.begin() + 1, arguments.end()}, console);
  }
  if (name == "--version") return console.say("hotrow {}", HOTROW_VERSION);

  std::string usage = "Usage: hotrow COMMAND [OPTIONS]\n\n";
  for (const Command& command : commands) {
    usage += fmt::format("  {:<10}{}\n", command.syntax.name, command.syntax.description);
  }
  usage += "\nhotrow COMMAND --help lists a command's options.";
  if (name == "--help" || name == "-h") return console.say("{}", usage);
  throw OptionError(
      "{}\n{}", name.empty() ? "No command was given." : quote(name) + " is not a command.", usage);
}

}  // namespace

int run_command(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& err,
                int terminal_columns) {
  try {
    Console console(out, err, terminal_columns);
    dispatch(arguments, console);
    if (!out) throw Error("Standard output could not be written. Check that its disk has room.");
    return 0;
  } catch (const std::bad_alloc&) {
    err << "error: The host ran out of memory. Use a smaller --batch_size, or give "
           "--num_embeddings so that ids need not be counted.\n";
    return 1;
  } catch (const std::exception& error) {
    err << "error: " << error.what() << '\n';
    return dynamic_cast<const OptionError*>(&error) != nullptr ? 2 : 1;
  }
}

}  // namespace hotrow
