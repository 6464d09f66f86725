#pragma once

#include "dist/job.h"
#include "train/console.h"
#include "train/table_room.h"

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

/// "whole on rank 2".
std::string describe_holders(const Placement& placement, int64_t table, const std::string& device);
/// Of a rank that spills: "1,000 of 9,000 rows stay on the cpu, and ...".
std::string describe_spill(const EmbeddingConfig& tables, const Optimizer& optimizer,
                           const Placement& placement, const std::string& device);

/// Says whether the tables are resident or spill. All ranks call it.
void announce_fit(Job& job, const Workspace& work, const Optimizer& optimizer,
                  const RankOptions& options, const std::string& device, Console& console);
/// The sum over the ranks that spill, if any does, and says what it means. All ranks call it.
std::optional<SpillFigures> report_spill(Job& job, const Workspace& work, int64_t steps,
                                         Console& console);

/// The most samples of a global batch that fit every rank's cache whatever their ids are, but at
/// least one. All ranks call it.
int64_t batch_that_surely_fits(Job& job, const Workspace& work);

/// --print_sharding_plan. All ranks call it.
void print_plan(Job& job, const Workspace& work, const Optimizer& optimizer,
                const std::string& device, Console& console);

}  // namespace hotrow
