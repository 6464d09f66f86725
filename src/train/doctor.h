#pragma once

#include "base/console.h"
#include "dist/job.h"
#include "options/options.h"

namespace hotrow {

/// Prints each rank's host, device and memory, and checks and times the collectives of a step.
void diagnose(const DeviceOptions& options, Job& job, Console& console);

}  // namespace hotrow
