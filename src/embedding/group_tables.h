#pragma once

#include <memory>
#include <optional>

#include "embedding/table_exchange.h"

namespace hotrow {

class GroupBags;

/// One rank's part of a TableGroup, and what a step does with it. A model that ranks share has its
/// replicated tables here, and the rows that this rank owns in an exchange.
class GroupTables {
 public:
  /// `placement` must outlive it.
  GroupTables(MemoryPool& pool, const TableGroup& group, const Optimizer& optimizer,
              const Placement& placement, size_t number);

  /// The floats that a step sums over ranks for the replicated tables.
  int64_t summed_floats() const;
  /// Comes before initialize(). `capacity` is of a rank's features. `summed` has summed_floats().
  /// With `needs_norm`, a step measures the rows' gradients before it applies them.
  void prepare_steps(MemoryPool& pool, NumberType type, const BatchCapacity& capacity,
                     float* summed, bool needs_norm);
  void initialize(Stream& stream, uint64_t seed);

  const TableGroup& group() const { return local_.config(); }
  /// The tables that this rank has in full: all of them, or in a shared model the replicated ones.
  const EmbeddingTables& local() const { return local_; }
  /// The rows that only this rank updates.
  const EmbeddingTables& own() const { return exchange_ ? exchange_->owned() : local_; }
  /// Where this rank has its rows of a table, if it has any.
  EmbeddingTables& holder_of(int64_t table);
  /// Null unless the model is shared.
  TableExchange* exchange() const { return exchange_.get(); }

  /// Of the rows that only this rank updates. `gradient` is that of its own samples' vectors.
  UpdateRows row_update(const GroupBags& bags, const Matrix& gradient, UpdateRows::Phase phase,
                        const StepState* state, float regularizer);
  /// Updates those rows or, if the step needs its norm first, only measures their gradients.
  void visit_rows(Stream& stream, const GroupBags& bags, const Matrix& gradient, StepState* state,
                  float regularizer);

 private:
  Optimizer optimizer_;
  const Placement& placement_;
  size_t number_;
  EmbeddingTables local_;
  std::unique_ptr<TableExchange> exchange_;
  std::optional<Scratch> row_gradients_;
};

/// One batch's bags in one group, on the device.
class GroupBags {
 public:
  GroupBags(MemoryPool& pool, const GroupTables& tables, const BatchCapacity& capacity);

  /// The batch's ids must already be table rows. The last load must have finished.
  /// A shared model takes this rank's slice, and the parcel that has sent its ids.
  void load(Stream& stream, const Batch& batch, bool for_training, IdParcel* parcel);

  /// Those whose rows only this rank updates.
  const DeviceBags& own() const { return owned_ ? *owned_ : local_; }
  /// Of a model that is not shared.
  PoolBags pool_into(const Matrix& vectors) const {
    return {local_.index(), local_.slots().by_id, local_.store(), vectors};
  }
  /// Of one that is.
  RankBags rank_bags() const { return {local_, *owned_, offsets_}; }
  int64_t growth() const { return local_.growth() + (owned_ ? owned_->growth() : 0); }

 private:
  const TableGroup& group_;
  Batch room_;
  DeviceBags local_;
  std::optional<DeviceBags> owned_;
  std::optional<StagedArray<uint32_t>> staged_offsets_;
  const uint32_t* offsets_ = nullptr;  ///< As in RankBags.
};

}  // namespace hotrow
