#include "cli/commands.h"

#include <algorithm>
#include <csignal>
#include <ostream>

#include "backtest/backtest.h"
#include "cli/bench_command.h"
#include "cli/export_command.h"
#include "cli/generate_command.h"
#include "cli/prepare_command.h"
#include "cli/process.h"
#include "options/option_page.h"
#include "plan/plan_report.h"
#include "report/html/report.h"
#include "serve/recommending.h"
#include "server/server.h"
#include "train/doctor.h"
#include "train/train.h"

namespace hotrow {
namespace {

using Arguments = std::vector<std::string>;

int run_train(const Call& call) {
  TrainOptions options;
  OptionTable table;
  add_train_options(table, options);
  const auto given = call.parse(table);
  if (!given) return 0;
  options.given = *given;
  return run_in_job(call, options.launch, *given,
                    [&](Job& job) { return exit_status_of(train(options, job, call.console)); });
}

int run_plan(const Call& call) {
  PlanOptions options;
  OptionTable table;
  add_plan_options(table, options);
  const auto given = call.parse(table);
  if (!given) return 0;
  options.train.given = *given;
  call.console.is_muted = options.json;
  const RunPlan plan = plan_run(options, call.console);
  call.console.is_muted = false;
  call.console.say("{}", options.json ? plan_to_json(plan) : plan_to_text(plan));
  return 0;
}

int run_predict(const Call& call) {
  ScoringOptions options;
  OptionTable table;
  add_predict_options(table, options);
  if (call.parse(table)) predict_files(options, call.console);
  return 0;
}

int run_eval(const Call& call) {
  ScoringOptions options;
  OptionTable table;
  add_eval_options(table, options);
  if (call.parse(table)) evaluate_files(options, call.console);
  return 0;
}

int run_recommend(const Call& call) {
  RecommendOptions options;
  OptionTable table;
  add_recommend_options(table, options);
  if (call.parse(table)) recommend_to_file(options, call.console);
  return 0;
}

int run_serve(const Call& call) {
  ServerOptions options;
  OptionTable table;
  add_server_options(table, options);
  if (!call.parse(table)) return 0;
  // A log reader that has gone must not end the service.
  std::signal(SIGPIPE, SIG_IGN);
  serve(options, call.console);
  return 0;
}

int run_backtest(const Call& call) {
  BacktestOptions options;
  OptionTable table;
  add_backtest_options(table, options);
  const auto given = call.parse(table);
  if (!given) return 0;
  options.train.given = *given;
  return run_in_job(call, options.train.launch, *given, [&](Job& job) {
    return exit_status_of({.stop_signal = backtest(options, job, call.console)});
  });
}

int run_doctor(const Call& call) {
  DeviceOptions device;
  LaunchOptions launch;
  OptionTable table;
  add_device_options(table, device);
  add_launch_options(table, launch);
  const auto given = call.parse(table);
  if (!given) return 0;
  return run_in_job(call, launch, *given, [&](Job& job) {
    diagnose(device, job, call.console);
    return 0;
  });
}

int run_report(const Call& call) {
  std::vector<std::string> runs;
  std::optional<Path> output;
  bool overwrite = false;
  OptionTable table;
  table.paths(
      "runs", runs,
      "The --output_dir of each run to report on. A run may still be in progress [required]");
  table.path("output", output, "The HTML file to write [report.html]");
  table.flag("overwrite", overwrite, "Replace the output file if it exists");
  if (!call.parse(table)) return 0;
  const Path page = output.value_or("report.html");
  write_report({runs.begin(), runs.end()}, page, overwrite);
  call.console.say("Wrote {}", page.native());
  return 0;
}

struct Command {
  CommandSyntax syntax;
  int (*run)(const Call&);
};

constexpr const char* kOnDefaults =
    "Defaults are in brackets. Where there are several, as in\n"
    "[a; large data: b; no recipe: c], the first is hotrow's own. hotrow's own\n"
    "defaults are called the recipe, and apply to tabular data and to Criteo text.\n"
    "\"Large data\" is the recipe's value for 200,000 training rows or more.\n"
    "\"No recipe\" is TorchRec's default, which applies instead to prepared Criteo\n"
    "data, to random data, and to Criteo text if you give any of TorchRec's model or\n"
    "optimiser options. With any --interaction_type but deepfm, it also applies to\n"
    "the model and its optimiser. --preset and --task next_item have their own\n"
    "defaults.";

int dispatch(const Arguments& arguments, Console& console, const JobHooks& hooks) {
  const std::vector<Command> commands = {
      {{"train", "Train a ranking model, or a model that predicts each user's next item", "",
        kOnDefaults},
       run_train},
      {{"plan", "Show the memory that train would take, and what would make it fit", "",
        kOnDefaults},
       run_plan},
      {{"predict", "Write a saved model's predictions for the rows of some files"}, run_predict},
      {{"eval", "Print a saved model's metrics on labelled files"}, run_eval},
      {{"recommend", "Write the best items for each user, or the most similar for each item"},
       run_recommend},
      {{"serve", "Answer requests over HTTP, with the newest model of a directory"}, run_serve},
      {{"backtest",
        "Replay a log to measure how much updating or retraining a model would have helped", "",
        kOnDefaults},
       run_backtest},
      {{"export", "Write a trained model for ONNX Runtime or TorchRec", "model"}, run_export},
      {{"generate", "Write a synthetic log that a model can learn from", "output"}, run_generate},
      {{"prepare", "Turn raw Criteo logs into a binary layout, at any scale"}, run_prepare},
      {{"doctor", "Show each rank's device and memory, and time the links between them"},
       run_doctor},
      {{"bench",
        "Run the single-node training benchmark. -p sets its precision: TF32, FP32 or BF16"},
       run_bench},
      {{"report", "Write an HTML report on one training run, or compare several", "runs"},
       run_report}};
  const std::string name = arguments.empty() ? "" : arguments.front();
  for (const Command& command : commands) {
    if (name != command.syntax.name) continue;
    return command.run({command.syntax, {arguments.begin() + 1, arguments.end()}, console, hooks});
  }

  if (name == kPageRequest) {
    console.say(
        "# Options\n\n`make docs` writes this page from the program's own help. [The command "
        "line](command-line.md)\nsays how options are written.\n");
    for (const Command& command : commands) command.run({command.syntax, {name}, console, hooks});
    return 0;
  }

  std::string usage = "Usage: hotrow COMMAND [OPTIONS]\n\n";
  for (const Command& command : commands) {
    usage += fmt::format("  {:<11}{}\n", command.syntax.name, command.syntax.description);
  }
  usage += "\nhotrow COMMAND --help lists a command's options.";
  if (name == "--help" || name == "-h" || name == "--version") {
    console.say("{}", name == "--version" ? "hotrow " HOTROW_VERSION : usage);
    return 0;
  }
  for (const Command& command : commands) {
    if (name.size() > 3 && edit_distance(name, command.syntax.name) <= 2)
      throw OptionError("{} is not a command. Did you mean {}?", quote(name), command.syntax.name);
  }
  throw OptionError(
      "{}\n{}", name.empty() ? "No command was given." : quote(name) + " is not a command.", usage);
}

}  // namespace

int run_command(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& err,
                int terminal_columns) {
  try {
    Console console(out, err, terminal_columns);
    const int status = dispatch(arguments, console, make_job_hooks(err, terminal_columns > 0));
    if (!out && status == 0)
      throw Error("Standard output could not be written. Check that its disk has room.");
    return status;
  } catch (...) {
    const Failure failure = failure_of(std::current_exception());
    err << "error: " + failure.message + "\n";
    report_to_launcher(failure);
    return failure.status;
  }
}

}  // namespace hotrow
