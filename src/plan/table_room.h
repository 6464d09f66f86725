#pragma once

#include <vector>

#include "options/options.h"
#include "plan/workspace.h"

// Where tables go, given the memory there is. Nothing here talks to other ranks or allocates, so
// that `hotrow plan` decides exactly as a run does.

namespace hotrow {

/// One rank's memory, in bytes.
struct RankMemory {
  int64_t device = 0;  ///< Free for all that it holds.
  int64_t host = 0;    ///< Free for rows that leave a GPU.
};

/// What one rank can give its tables.
struct RankRoom {
  /// `roomy` is the rank's roomy_placement().
  static RankRoom of(Backend& backend, const WorkspaceShape& shape, const RankOptions& options,
                     const Placement& roomy, const RankMemory& memory);

  int64_t bytes() const { return std::min(free, allowed); }

  RankMemory memory;
  int64_t free = 0;     ///< What the rest of the model leaves.
  int64_t allowed = 0;  ///< By --memory_budget.
};

/// What all ranks can.
class TableRoom {
 public:
  TableRoom(std::vector<RankRoom> ranks, Hosts hosts, BatchCapacity capacity, RankOptions options)
      : ranks_(std::move(ranks)),
        hosts_(std::move(hosts)),
        capacity_(std::move(capacity)),
        options_(std::move(options)) {}

  const std::vector<RankRoom>& ranks() const { return ranks_; }
  int64_t bytes() const;
  /// With a tenth less free memory, for choices that must still fit when it is measured again.
  TableRoom with_margin() const;
  /// Whether all rows can be resident.
  bool holds(const ModelConfig& model, const Optimizer& optimizer) const;
  /// Throws, with the figures, if the model cannot run even by spilling.
  Placement place(Backend& backend, const WorkspaceShape& shape, int rank) const;
  /// The same for each rank.
  std::vector<Placement> place_all(Backend& backend, const WorkspaceShape& shape) const;

 private:
  using Plans = std::vector<GroupPlacement>;

  std::optional<Plans> resident_plans(const ModelConfig& model, const Optimizer& optimizer) const;
  Placement place(Backend& backend, const WorkspaceShape& shape, Placement roomy,
                  const std::optional<Plans>& resident) const;
  /// Gives each group the same share of its rows on the device.
  void plan_spills(const Backend& backend, const WorkspaceShape& shape, Placement& placement) const;

  std::vector<RankRoom> ranks_;
  Hosts hosts_;
  BatchCapacity capacity_;
  RankOptions options_;
};

/// As a run with no shortage of memory would have it.
Placement roomy_placement(const WorkspaceShape& shape, const RankOptions& options, int rank,
                          const Hosts& hosts);
/// All rows with their optimiser state.
int64_t table_bytes(const ModelConfig& model, const Optimizer& optimizer);
/// The rows of a group that only this rank holds.
int64_t own_rows(const TableGroup& tables, const Placement& placement, size_t group);

}  // namespace hotrow
