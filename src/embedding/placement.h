#pragma once

#include <functional>

#include "backend/collectives.h"
#include "embedding/sharding_plan.h"
#include "embedding/spill_store.h"

namespace hotrow {

/// Copies a row of a table, as it is stored. Any thread may call it.
using RowSource = std::function<void(int64_t table, int64_t row, std::byte* to)>;

/// Where the rows of one TableGroup are.
struct GroupPlacement {
  ShardingPlan plan;
  SpillPlan spill;  ///< Of the rows that only this rank holds.
  /// If it is set, the device holds no rows, and each batch takes its own from here. They cannot be
  /// trained.
  RowSource source;
};

/// One rank's place in a model that several share. The default is a model of its own.
struct Placement {
  bool is_shared = false;
  int rank = 0;
  int ranks = 1;
  std::vector<GroupPlacement> groups;  ///< It may be empty if all rows are on one device.
  bool shards_dense = false;           ///< --fsdp.
  Collectives* collectives = nullptr;  ///< May be null while memory is only counted.

  const GroupPlacement& of(size_t group) const {
    static const GroupPlacement resident;
    return groups.empty() ? resident : groups[group];
  }
  /// The rows that the device has room for, of the groups that spill.
  int64_t cached_rows() const {
    int64_t rows = 0;
    for (const GroupPlacement& group : groups) rows += group.spill.slots;
    return rows;
  }
};

}  // namespace hotrow
