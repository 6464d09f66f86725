#pragma once

#include "backend/memory_pool.h"
#include "data/batch.h"
#include "embedding/tables.h"

namespace hotrow {

/// The most ids that a batch can have in these tables after the multi-hot expansion.
int64_t expanded_capacity(const EmbeddingTables& tables, const BatchCapacity& capacity);

/// One batch's bags on the device: uploaded, expanded, indexed and mapped to slots.
class DeviceBags {
 public:
  DeviceBags(MemoryPool& pool, const EmbeddingTables& tables, const BatchCapacity& capacity);

  /// The batch has a feature for each of the tables' shards. Its ids must already be table rows.
  /// The last load must have finished.
  void load(Stream& stream, const Batch& batch, bool for_training);
  /// Before each use, on the stream that uses it: fetches any rows that load() had no room for.
  void settle(Stream& stream) const {
    if (claim_ != nullptr) tables_.cache()->settle(stream, *claim_);
  }

  const BatchIndex& index() const { return index_; }
  const BatchSlots& slots() const { return slots_; }

 private:
  const EmbeddingTables& tables_;
  StagedArray<uint32_t> offsets_;
  StagedArray<uint32_t> rows_;
  BatchIndex index_;
  BatchSlots slots_;
  RowCache::Claim* claim_ = nullptr;  ///< Where the tables have a cache.
};

}  // namespace hotrow
