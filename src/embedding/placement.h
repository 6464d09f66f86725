#pragma once

#include "backend/collectives.h"
#include "embedding/sharding_plan.h"
#include "embedding/spill_store.h"

namespace hotrow {

/// One rank's place in a model that several share. The default is a model of its own.
struct Placement {
  bool is_shared = false;
  int rank = 0;
  int ranks = 1;
  ShardingPlan plan;
  bool shards_dense = false;           ///< --fsdp.
  Collectives* collectives = nullptr;  ///< May be null while memory is only counted.
  SpillPlan spill;                     ///< Of the rows that only this rank holds.
};

}  // namespace hotrow
