#pragma once

#include "dist/job.h"
#include "train/console.h"
#include "train/options.h"
#include "train/workspace.h"

namespace hotrow {

/// This rank's part of its device's free memory. Ranks on one host's CPU divide it.
int64_t memory_of_rank(const Backend& backend, const Job& job);

/// Decides with the other ranks who holds what, given each one's `available` bytes. Throws, with
/// the figures, if the model cannot fit. The placement has no collectives yet.
Placement place_model(Job& job, Backend& backend, const WorkspaceShape& shape,
                      const RankOptions& options, int64_t available);

/// --print_sharding_plan. All ranks call it.
void print_plan(Job& job, const Workspace& work, const Optimizer& optimizer,
                const std::string& device, Console& console);

}  // namespace hotrow
