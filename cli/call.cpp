#include "cli/call.h"

#include "cli/local_ranks.h"
#include "cli/process.h"

namespace hotrow {

int run_in_job(const Call& call, const LaunchOptions& options, const GivenOptions& given,
               absl::FunctionRef<int(Job&)> work) {
  const Launch launch = read_launch();
  end_with_launcher(launch);
  if (options.local_ranks && launch.ranks > 1) {
    throw OptionError(
        "--nproc_per_node starts ranks, and {} has started {} already. Use one or the other.",
        launcher_name(launch.launcher), launch.ranks);
  }
  if (options.local_ranks > 1) {
    // What was given, and not the arguments themselves: --config may have been a pipe.
    std::vector<std::string> arguments = {call.syntax.name};
    for (const auto& [name, values] : given) {
      if (name == "nproc_per_node") continue;
      for (const std::string& value : values)
        arguments.push_back(fmt::format("--{}={}", name, value));
    }
    return run_local_ranks(*options.local_ranks, arguments);
  }
  if (launch.ranks > 1 && launch.local_rank == 0) {
    call.hooks.notify(
        fmt::format("hotrow: rank {} of {}; meeting the others.", launch.rank, describe(launch)));
  }
  Job job(launch, options.timeout, call.hooks);
  return work(job);
}

int exit_status_of(const TrainSummary& summary) {
  return summary.stop_signal == 0 ? 0 : 128 + summary.stop_signal;
}

}  // namespace hotrow
