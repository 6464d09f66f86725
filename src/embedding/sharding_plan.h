#pragma once

#include <cstdint>
#include <vector>

#include "backend/arithmetic.h"
#include "base/error.h"
#include "embedding/table_group.h"

namespace hotrow {

enum class Sharding { kAuto, kTable, kRow, kReplicate };

/// The host of each rank. Hosts are numbered from 0, with no gaps.
using Hosts = std::vector<int>;

int count_hosts(const Hosts& hosts);
/// As launchers number ranks: host after host. The last host may have fewer.
Hosts hosts_in_order(int ranks, int ranks_per_host);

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
  /// For each lookup, those of its table, by rank. A table with none is replicated.
  std::vector<std::vector<Holder>> holders;
  Hosts hosts;

  bool operator==(const ShardingPlan&) const = default;
  std::vector<Shard> replicated() const;
  std::vector<Shard> owned_by(int rank) const;
  bool is_split(int64_t lookup) const { return holders[lookup].size() > 1; }
  /// The lookups that each host holds some rows for, replicated ones aside.
  std::vector<std::vector<int64_t>> tables_by_host() const;
  /// The vectors that holders make for one sample,
  int64_t vectors_of_ranks() const;
  /// and those that are left once each host has added up its own.
  int64_t vectors_of_hosts() const;
};

class TablesDoNotFit : public Error {
 public:
  using Error::Error;
};

/// A row with its optimiser state and its mark.
int64_t bytes_per_row(const TableGroup& config, const Optimizer& optimizer);
/// A replicated row has a gradient and a count of hits too.
int64_t bytes_per_replica(const TableGroup& config, const Optimizer& optimizer);

/// Replicates tables with no more rows than a rank's batch, whose gradient is then smaller than
/// their pooled vectors. Packs the others, hottest first, under the lowest ceiling on a rank's load
/// that they allow. One that no rank can take whole is split by row, over as few hosts as have room
/// for it and within those over as few ranks.
///
/// `capacity` is of the group's lookups. `budgets` has each rank's bytes for tables. Throws
/// TablesDoNotFit, with the figures, if they do not suffice. With no `hosts`, all ranks are on one.
ShardingPlan plan_sharding(const TableGroup& config, const Optimizer& optimizer,
                           const BatchCapacity& capacity, const std::vector<int64_t>& budgets,
                           Sharding sharding, const Hosts& hosts = {});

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
