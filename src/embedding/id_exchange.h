#pragma once

#include <vector>

#include "embedding/device_bags.h"
#include "embedding/placement.h"

// Takes each id of a batch to the one rank that holds its row, on the devices.
//
// An id of a whole table travels before the multi-hot expansion, which makes those up to a hundred
// times fewer. A split table's bags are expanded first, and each member goes to its own holder.
//
// A rank sends each other rank two messages for a batch. The first has a size that both know:
//
//   a flag, then the offsets of the bags in the receiver's shards, shard after shard
//
// The second has those bags' ids. The host reads only the flags, and the offsets at which shards
// begin. The bags of replicated tables make one more pair of messages, which is not sent.

namespace hotrow {

/// What a rank needs to know of the plan to address its ids.
class IdRoutes {
 public:
  /// `capacity` is of one rank's slice.
  IdRoutes(MemoryPool& pool, const TableGroup& config, const BatchCapacity& capacity,
           const Placement& placement, const ShardingPlan& plan);

  void initialize(Stream& stream) const;
  /// For RouteVectors::bags, with no offsets yet. Holders only sum their part of a bag, so the
  /// sample's rank takes the mean of a split table. It has no tables if there is no such mean.
  BatchIndex bags_to_average() const;

 private:
  friend class IdParcel;

  /// The shards in the messages to `rank`. Those of the replicated tables come after the last's.
  int64_t shards_of(int rank) const { return first_shards_[rank + 1] - first_shards_[rank]; }
  /// The ids in a rank's second messages, given those that it has for each lookup.
  int64_t ids_sent(absl::FunctionRef<int64_t(int64_t lookup)> given) const;
  int64_t planned_ids_sent() const;

  const TableGroup& config_;
  const BatchCapacity& capacity_;
  const Placement& placement_;
  const ShardingPlan& plan_;
  std::vector<int64_t> first_shards_;
  std::vector<int> sample_order_;  ///< The ranks, as their samples lie in this rank's global batch.
  std::vector<TableLayout> layouts_;
  std::vector<IdRoute> routes_;
  TableLayout* device_layouts_;
  IdRoute* device_routes_;
};

/// One batch's ids on their way. The methods are called in order, each after the last has returned.
/// The two that queue collectives are for the thread that runs steps, and all ranks call them at
/// the same points among their other collectives.
class IdParcel {
 public:
  IdParcel(MemoryPool& pool, const IdRoutes& routes);

  /// Sorts this rank's slice of a global batch into messages. Its ids must be table rows.
  void pack(const Batch& features, int64_t global_samples);
  /// Queues the first messages.
  void announce(int flag);
  /// Waits for those, and queues the second ones. Returns the largest `flag` of any rank.
  int send();
  /// Indexes the bags that this rank pools: its own samples' in the replicated tables, and the
  /// global batch's in its shards. The parcel is free again once `stream` is done.
  void unpack(Stream& stream, DeviceBags& replicated, DeviceBags& owned, bool for_training);

  /// Waits for whatever it has queued, if the batch will not be unpacked.
  void abandon();

 private:
  int64_t samples_of(int rank) const;
  /// Where the first message to `rank` begins.
  uint32_t* outgoing(int rank) const;
  /// Downloads where each shard's ids begin, and the flags.
  void read_sizes();
  /// Where shard `shard` begins among the ids that `rank` packed, for the messages to this rank.
  uint32_t received_bound(int rank, int64_t shard) const;

  const IdRoutes& routes_;
  Backend& backend_;
  int rank_;
  int ranks_;
  int64_t own_shards_;
  std::unique_ptr<Stream> stream_;
  Batch room_;
  StagedBags given_;
  uint32_t* cells_;  ///< The first messages to all ranks, end to end.
  Scratch outbox_;
  uint32_t* sent_ = nullptr;  ///< The second ones, in the outbox.
  uint32_t* received_cells_;
  Scratch inbox_;
  uint32_t* received_ = nullptr;
  StagedArray<BagRun> replicated_runs_;
  StagedArray<BagRun> owned_runs_;
  /// Staging memory. For each rank, its flag and its received_bound()s. Then where each message
  /// that is sent begins, and where each replicated table does, and where the last ends.
  uint32_t* sizes_;
  uint32_t* flag_;  ///< Staging memory too, like the list below.
  CopyWords::Copy* copies_;

  int64_t global_samples_ = 0;
  std::vector<const uint32_t*> first_cells_;  ///< Of the message from each rank.
  Collectives::Ticket ticket_ = 0;
};

}  // namespace hotrow
