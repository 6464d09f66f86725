#pragma once

#include "dist/job.h"
#include "plan/table_room.h"

namespace hotrow {

/// This rank's part of its device's free memory. Ranks on one host's CPU divide it.
int64_t memory_of_rank(const Backend& backend, const Job& job);

/// With the other ranks, given each one's `available` bytes.
TableRoom measure_room(Job& job, Backend& backend, const WorkspaceShape& shape,
                       const RankOptions& options, int64_t available);

/// Decides with the other ranks who holds what, given each one's `available` bytes. Throws, with
/// the figures, if the model cannot fit. The placement has no collectives yet.
Placement place_model(Job& job, Backend& backend, const WorkspaceShape& shape,
                      const RankOptions& options, int64_t available);

/// The most samples of a global batch that fit every rank's cache whatever their ids are, but at
/// least one. All ranks call it.
int64_t batch_that_surely_fits(Job& job, const Workspace& work);

}  // namespace hotrow
