#pragma once

#include <absl/functional/function_ref.h>

#include "dist/job.h"
#include "options/arguments.h"
#include "report/summary.h"

namespace hotrow {

/// A command's arguments, and where it talks.
struct Call {
  CommandSyntax syntax;
  std::vector<std::string> arguments;
  Console& console;
  JobHooks hooks;

  std::optional<GivenOptions> parse(const OptionTable& table) const {
    return parse_arguments(syntax, table, arguments, console);
  }
};

/// Runs `work` as this process's rank of its job, or starts the ranks that will.
int run_in_job(const Call& call, const LaunchOptions& options, const GivenOptions& given,
               absl::FunctionRef<int(Job&)> work);

int exit_status_of(const TrainSummary& summary);

}  // namespace hotrow
