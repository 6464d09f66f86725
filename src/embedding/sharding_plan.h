#pragma once

#include <cstdint>
#include <vector>

#include "backend/arithmetic.h"
#include "base/error.h"
#include "embedding/table_config.h"

namespace hotrow {

enum class Sharding { kAuto, kTable, kRow, kReplicate };

/// Which rank holds which rows.
struct ShardingPlan {
  struct Holder {
    int rank = 0;
    RowShare share;

    bool operator==(const Holder& other) const {
      return rank == other.rank && share.first == other.share.first &&
             share.width == other.share.width;
    }
  };
  /// For each table, by rank. A table with none is replicated.
  std::vector<std::vector<Holder>> holders;

  bool operator==(const ShardingPlan&) const = default;
  std::vector<Shard> replicated() const;
  std::vector<Shard> owned_by(int rank) const;
};

class TablesDoNotFit : public Error {
 public:
  using Error::Error;
};

/// A row with its optimiser state and its mark.
int64_t bytes_per_row(const EmbeddingConfig& config, const Optimizer& optimizer);
/// A replicated row has a gradient and a count of hits too.
int64_t bytes_per_replica(const EmbeddingConfig& config, const Optimizer& optimizer);

/// Replicates tables with no more rows than a rank's batch, whose gradient is then smaller than
/// their pooled vectors. Places the others, hottest first, on the rank with the fewest lookups.
/// Splits by row those that are hotter than a rank's fair share or fit on none.
///
/// `budgets` has each rank's bytes for tables. Throws TablesDoNotFit, with the figures, if they do
/// not suffice.
ShardingPlan plan_sharding(const EmbeddingConfig& config, const Optimizer& optimizer,
                           const BatchCapacity& capacity, const std::vector<int64_t>& budgets,
                           Sharding sharding);

/// A rank's part of a global batch. Parts differ by one sample at most, and may be empty.
struct Slice {
  int64_t first = 0;
  int64_t count = 0;

  static Slice of(int64_t samples, int rank, int ranks) {
    const int64_t first = samples * rank / ranks;
    return {first, samples * (rank + 1) / ranks - first};
  }
};

}  // namespace hotrow
