#pragma once

#include <iosfwd>

#include "dist/job.h"

// How the process ends: on signals, with its launcher, and when its job fails.

namespace hotrow {

/// SIGINT and SIGTERM ask a run that is training to save and stop. At any other time, or when
/// repeated, they end the process.
void handle_signals();

/// No launcher ends its ranks when it is killed outright, so they see to that themselves.
void end_with_launcher(const Launch& launch);

/// Puts the failure in torchrun's own summary, if torchrun asked for that.
void report_to_launcher(const Failure& failure);

JobHooks make_job_hooks(std::ostream& err, bool is_terminal);

}  // namespace hotrow
