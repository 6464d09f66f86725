#pragma once

#include <optional>

#include "base/console.h"
#include "dist/job.h"
#include "features/id_map.h"
#include "inputs/inputs.h"
#include "plan/shrink.h"

namespace hotrow {

/// What a run has to decide its tables by.
struct TableSources {
  const Dataset* train = nullptr;  ///< Null if there is none, or a plan has not read it.
  std::optional<IdMap> saved_ids;
  bool has_weights = false;  ///< Of --init_from, which fix the rows that there are.
  const Shrinker* shrinker = nullptr;
  bool has_statistics = false;
  /// With a ledger on rank 0, it counts the training rows and the held-out ones into that.
  Inputs* inputs = nullptr;
};

/// Decides which ids get which rows, counting them if need be, and sizes the tables in `settings`.
/// With a shrinker it chooses their format too, and says what it chose. All ranks call it.
IdMap size_tables(TableSources sources, Settings& settings, Job& job, Console& console);

}  // namespace hotrow
