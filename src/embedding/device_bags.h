#pragma once

#include <optional>

#include "backend/memory_pool.h"
#include "data/batch.h"
#include "embedding/tables.h"

namespace hotrow {

/// The most ids that a batch can have in these shards, after the multi-hot expansion.
int64_t most_ids(const TableGroup& config, const BatchCapacity& capacity,
                 const std::vector<Shard>& shards);
/// Those that buffers are made for, which a batch seldom exceeds. A part of a table gets only its
/// share, with a margin.
int64_t planned_ids(const TableGroup& config, const BatchCapacity& capacity,
                    const std::vector<Shard>& shards);
/// The same as they are given: those of whole tables are not yet expanded.
int64_t planned_input_ids(const TableGroup& config, const BatchCapacity& capacity,
                          const std::vector<Shard>& shards);
/// Throws unless that many places in a batch can be numbered in 31 bits.
void require_positions(int64_t samples, int64_t positions);

/// A host's batch of bags on the device, in 32 bits. The rows move if they outgrow their room.
class StagedBags {
 public:
  struct Uploaded {
    const uint32_t* offsets;
    const uint32_t* rows;
  };

  StagedBags(MemoryPool& pool, const BatchCapacity& capacity);

  /// The last upload must have finished.
  Uploaded upload(Stream& stream, const Batch& batch);

 private:
  StagedBags(MemoryPool& pool, int64_t bags, int64_t ids);

  StagedArray<uint32_t> offsets_;
  GrowingStaging<uint32_t> host_rows_;
  Scratch rows_;
};

/// A batch's bags that lie on the device in pieces, listed shard after shard.
struct BagRuns {
  explicit BagRuns(int64_t batch_samples) : samples(batch_samples) {}

  void begin_shard() { ids_by_shard.push_back(0); }
  void add(const uint32_t* offsets, int64_t run_samples, const uint32_t* run_ids, uint32_t count);

  int64_t samples;
  std::vector<BagRun> runs;
  std::vector<int64_t> ids_by_shard;
  uint32_t most_samples = 0;  ///< Of a run.
  uint32_t bags = 0;
  uint32_t ids = 0;
};

/// One batch's bags on the device: expanded, indexed and mapped to slots. Its buffers grow if a
/// batch has more ids than were planned.
class DeviceBags {
 public:
  /// Which load() it is for.
  enum Source { kHost, kRuns };

  DeviceBags(MemoryPool& pool, const EmbeddingTables& tables, const BatchCapacity& capacity,
             Source source = kHost);

  /// The batch has a bag for each of the tables' shards. Its ids must already be table rows.
  /// The last load must have finished.
  void load(Stream& stream, const Batch& batch, bool for_training);
  /// Likewise, with the list of runs on the device too. A part of a table takes its rows by their
  /// numbers in that part.
  void load(Stream& stream, const BagRuns& bags, const BagRun* device_runs, bool for_training);
  /// Before each use, on the stream that uses it: fetches any rows that load() had no room for.
  void settle(Stream& stream) const {
    if (claim_ != nullptr) tables_.cache()->settle(stream, *claim_);
  }

  const BatchIndex& index() const { return index_; }
  const BatchSlots& slots() const { return slots_; }
  /// The rows that those are of.
  const RowStore& store() const { return store_; }
  int64_t planned() const { return planned_ids_; }
  /// How many more ids it has room for than were planned.
  int64_t growth() const { return index_.capacity - planned_ids_; }

 private:
  /// Of `arrays_`, for a batch with that many ids.
  int64_t words_for(int64_t ids) const;
  void lay_out(int64_t ids);
  int64_t mapped_bytes(int64_t ids) const;
  void fetch_mapped_rows(Stream& stream);
  void index_bags(Stream& stream, const StagedBags::Uploaded& bags, int64_t samples,
                  int64_t expanded_ids, bool for_training);

  const EmbeddingTables& tables_;
  int64_t planned_ids_;
  std::optional<StagedBags> staged_;
  uint32_t* merged_offsets_ = nullptr;
  std::optional<Scratch> merged_rows_;
  Scratch arrays_;  ///< All that have an entry for each id.
  BatchIndex index_;
  BatchSlots slots_;
  RowStore store_;
  /// The batch's own copy of its distinct rows, where the tables are mapped.
  std::optional<Scratch> mapped_rows_;
  std::optional<GrowingStaging<std::byte>> staged_rows_;
  RowCache::Claim* claim_ = nullptr;  ///< Where the tables have a cache.
};

}  // namespace hotrow
