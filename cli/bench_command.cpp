#include "cli/bench_command.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/time/time.h>
#include <fmt/ranges.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "backend/ceiling.h"
#include "backend/cuda/cuda_backend.h"
#include "cli/bench_results.h"
#include "data/criteo/criteo.h"
#include "train/train.h"

namespace hotrow {
namespace {

/// Those of AMD's DLRMBenchmark, but for the ones that change nothing.
GivenOptions benchmark_options() {
  return {{"preset", {"mlperf"}},
          {"embedding_dim", {"128"}},
          {"dense_arch_layer_sizes", {"512,256,128"}},
          {"over_arch_layer_sizes", {"1024,1024,512,256,1"}},
          {"interaction_type", {"dcn"}},
          {"adagrad", {"true"}},
          {"multi_hot_sizes", {"3,2,1,2,6,1,1,1,1,7,3,8,1,6,9,5,1,1,1,12,100,27,10,3,1,1"}},
          {"num_embeddings_per_feature", {fmt::format("{}", fmt::join(kCriteo1TbTableRows, ","))}},
          {"batch_size", {"32768"}},
          {"limit_train_batches", {"1000"}},
          {"limit_val_batches", {"0"}},
          {"limit_test_batches", {"0"}},
          {"learning_rate", {"0.001"}},
          {"lr_warmup_steps", {"8000"}},
          {"lr_decay_start", {"8000"}},
          {"lr_decay_steps", {"24000"}},
          {"seed", {"1024"}},
          {"precision", {"tf32"}}};
}

/// Sets what the user has not, and returns all options together.
GivenOptions with_benchmark_options(GivenOptions given, const OptionTable& table) {
  for (const auto& [name, values] : benchmark_options()) {
    if (given.contains(name) || given.contains(rival_of(name))) continue;
    table.find(name).set(given[name] = values);
  }
  return given;
}

/// The wrapper script's `-p TF32`.
std::vector<std::string> with_long_precision(std::vector<std::string> arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i] != "-p" && arguments[i] != "--precision") continue;
    arguments[i] = "--precision";
    if (i + 1 < arguments.size()) absl::AsciiStrToLower(&arguments[i + 1]);
  }
  return arguments;
}

void print_ceiling(const DeviceOptions& options, Console& console) {
  Job alone;
  const Device device = open_device(options, alone);
  const nlohmann::ordered_json result = {
      {"gflops", best_product_rate(*device.backend, device.precision)},
      {"precision", name_of(device.precision)},
      {"native", device.backend->is_native(device.precision)},
      {"hardware", device.backend->describe()}};
  console.say("{}", result.dump());
}

/// One rank for each GPU, unless the user or a launcher has chosen.
LaunchOptions on_all_local_devices(const TrainOptions& options) {
  LaunchOptions launch = options.launch;
  if (!launch.local_ranks && options.device.kind != DeviceKind::kCpu &&
      read_launch().launcher == Launcher::kNone) {
    launch.local_ranks = count_cuda_gpus().count;
  }
  return launch;
}

/// A log for each second, so that one run never replaces another's.
std::pair<std::string, Path> new_log(const Path& directory) {
  for (std::time_t time = std::time(nullptr);; ++time) {
    const std::string stamp =
        absl::FormatTime("%Y:%m:%d_%H:%M:%S", absl::FromTimeT(time), absl::LocalTimeZone());
    const Path path = directory / ("log_" + stamp + ".txt");
    if (std::filesystem::exists(path)) continue;
    File::create(path);
    return {stamp, path};
  }
}

/// Rank 0's part, which keeps the log and adds the result.
int lead_benchmark(const TrainOptions& options, const Path& directory, int64_t hosts,
                   std::optional<Path>& log_path, Job& job, Console& console) {
  make_directory(directory);
  const BenchResults results(directory / "results.csv");
  const auto [stamp, path] = new_log(directory);
  log_path = path;
  std::ofstream log(path, std::ios::app);
  console.log = &log;
  const absl::Cleanup close_log = [&] { console.log = nullptr; };
  console.say("The whole log goes to {}", path.native());
  const TrainSummary summary = train(options, job, console);
  if (summary.stop_signal != 0) return exit_status_of(summary);
  if (!log) throw Error("{} could not be written. Check that its disk has room.", path.native());
  if (!summary.samples_per_second)
    throw OptionError(
        "No step was taken, so there is no result. Raise --epochs or --limit_train_batches.");
  const double rate = summary.steady_samples_per_second.value_or(*summary.samples_per_second);
  results.append({stamp, hosts, options.loop.batch_size, rate}, path, console);
  return 0;
}

int run_benchmark(Call call, const TrainOptions& options, const Path& directory) {
  std::optional<Path> log;
  const auto log_failure = [&log](const Failure& failure) {
    if (log) std::ofstream(*log, std::ios::app) << "error: " << failure.message << '\n';
  };
  call.hooks.end = [&, end = call.hooks.end](const Failure& failure) {
    log_failure(failure);
    end(failure);
  };
  try {
    return run_in_job(call, on_all_local_devices(options), options.given, [&](Job& job) {
      const auto hosts = job.sum<int64_t>(job.neighbours()[0] == job.rank() ? 1 : 0, "the hosts");
      if (!job.is_leader()) return exit_status_of(train(options, job, call.console));
      return job.guard(
          [&] { return lead_benchmark(options, directory, hosts, log, job, call.console); });
    });
  } catch (...) {
    log_failure(failure_of(std::current_exception()));
    throw;
  }
}

}  // namespace

int run_bench(const Call& given_call) {
  Call call = given_call;
  call.arguments = with_long_precision(call.arguments);
  TrainOptions options;
  bool ceiling = false;
  std::optional<Path> directory;
  OptionTable table;
  table.path("results_dir", directory,
             "The directory in which to write the log and results.csv [the working directory]");
  table.flag("ceiling", ceiling,
             "Skip the benchmark, and only print the device's best matmul throughput, as JSON");
  add_train_options(table, options);
  const auto given = call.parse(table);
  if (!given) return 0;
  if (ceiling) {
    OptionTable device;
    add_device_options(device, options.device);
    for (const auto& [name, values] : *given) {
      if (name != "ceiling" && name != "config" &&
          std::ranges::count(device.options(), name, &Option::name) == 0)
        throw OptionError("--{} changes nothing with --ceiling. Leave one of them out.", name);
    }
    print_ceiling(options.device, call.console);
    return 0;
  }
  if (!options.output.print_progress)
    throw OptionError("The result is read from the progress bars. Leave --print_progress on.");
  const bool is_full_size =
      !given->contains("batch_size") && !given->contains("limit_train_batches");
  if (is_full_size && read_launch().rank == 0 &&
      (options.device.kind == DeviceKind::kCpu || count_cuda_gpus().count == 0)) {
    call.console.say(
        "Note: on a CPU the whole benchmark takes hours, and may spill hundreds of gigabytes. For "
        "a short one, add --batch_size 512 --limit_train_batches 20.");
  }
  options.given = with_benchmark_options(*given, table);
  return run_benchmark(call, options, directory.value_or("."));
}

}  // namespace hotrow
