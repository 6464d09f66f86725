#pragma once

#include <sys/types.h>

#include <iosfwd>

#include "dist/job.h"

// How the process ends: on signals, with its launcher, and when its job fails.

namespace hotrow {

/// Has SIGINT, SIGTERM and SIGHUP ask a run that has begun to train to save and stop. Before that
/// they end the process, as does a later second SIGINT.
void prepare_process();

/// 0 if the process is gone.
pid_t parent_of(pid_t process);

/// No launcher ends its ranks when it is killed outright, so they see to that themselves.
void end_with_launcher(const Launch& launch);

/// Puts the failure in torchrun's own summary, if torchrun asked for that.
void report_to_launcher(const Failure& failure);

JobHooks make_job_hooks(std::ostream& err, bool is_terminal);

}  // namespace hotrow
