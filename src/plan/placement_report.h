#pragma once

#include "base/console.h"
#include "dist/job.h"
#include "plan/table_room.h"

// Says where the tables are.

namespace hotrow {

struct PlacedTable {
  Table table;
  int64_t dim = 0;
  Lookup first_lookup;
  int64_t bytes = 0;  ///< With its optimiser state.
  std::string place;  ///< "whole on rank 2".
};

std::vector<PlacedTable> list_tables(const ModelConfig& model, const Optimizer& optimizer,
                                     const Placement& placement, const std::string& device);
/// The most that a rank's file or its host's memory gets.
int64_t spill_bytes(const ModelConfig& model, const Optimizer& optimizer,
                    const Placement& placement);
/// Of a rank that spills: "1,000 of 9,000 rows stay on the cpu, and ...".
std::string describe_spill(const ModelConfig& model, const Optimizer& optimizer,
                           const Placement& placement, const std::string& device);

/// Says whether the tables are resident or spill. All ranks call it.
void announce_fit(Job& job, const Workspace& work, const Optimizer& optimizer,
                  const RankOptions& options, const std::string& device, Console& console);
/// The sum over the ranks that spill, if any does, and says what it means. All ranks call it.
std::optional<SpillFigures> report_spill(Job& job, const Workspace& work, int64_t steps,
                                         Console& console);

/// --print_sharding_plan. All ranks call it.
void print_plan(Job& job, const Workspace& work, const Optimizer& optimizer,
                const std::string& device, Console& console);

/// Says so if some rank's batches outgrew their planned buffers. All ranks call it.
void note_grown_buffers(Job& job, const Workspace& work, Console& console);

}  // namespace hotrow
