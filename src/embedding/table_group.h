#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "backend/batch_index.h"
#include "base/numbers.h"
#include "data/bag_lengths.h"
#include "data/batch.h"

namespace hotrow {

struct Table {
  std::string name;  ///< For messages.
  int64_t rows = 0;
  float bound = 0;     ///< Rows start uniform within this of 0.
  int64_t number = 0;  ///< Among all of a model's tables. It seeds the rows.
  std::string tensor_name;
};

/// Gives each sample one vector: the rows of a feature's ids in a table, pooled. Any number of
/// lookups may have one feature or one table.
struct Lookup {
  int64_t feature = 0;
  int64_t table = 0;
  Pooling pooling = Pooling::kSum;
  int64_t multi_hot_size = 1;  ///< Ids that each input id becomes, itself included.
};

/// The batch that buffers are made for. None has more samples. One with more ids makes them grow.
struct BatchCapacity {
  int64_t samples = 0;
  /// For each feature, or within a group for each lookup. Before the multi-hot expansion.
  std::vector<BagLengths> bags;

  /// Of the global batch, if this is of one rank's slice.
  BatchCapacity over_ranks(int ranks) const { return {samples * ranks, bags}; }
};

/// Some items of a batch, which each get a vector of their own.
struct StackPart {
  enum Kind {
    kSamples,     ///< Each sample's one id in `feature`.
    kSteps,       ///< The ids of its bags, end to end.
    kNextItems,   ///< The item after each of those steps. Only a batch that trains has any.
    kCandidates,  ///< The batch's.
  };

  Kind kind = kSamples;
  int64_t feature = 0;
  int64_t most = 1;  ///< Steps of a sample, or candidates.

  /// The same on every rank. Steps are rounded up, so that products come in few shapes.
  int64_t rows_in(const Batch& batch) const;
  int64_t most_rows(const BatchCapacity& capacity) const;
  /// Appends rows_in() items, with ItemChoice::kNoItem for the spare rows.
  void list_items(const Batch& batch, std::vector<int64_t>& items) const;
};

/// A model's tables of one width, and the lookups in them. One launch pools them all.
struct TableGroup {
  int64_t dim = 0;
  NumberType row_type = NumberType::kFloat32;
  MultiHotDistribution multi_hot_distribution = MultiHotDistribution::kUniform;
  bool exact_multi_hot = false;  ///< The reference's stored MT19937 bags, rather than hashed ones.
  std::vector<Table> tables;
  std::vector<Lookup> lookups;
  /// If it has parts, its "samples" are their items, one part after another, so that all uses of an
  /// item meet in one update. The first lookup is of the item, and any others are of the item's
  /// features in the batch's catalogue.
  std::vector<StackPart> stack;

  const Table& table_of(int64_t lookup) const { return tables[lookups[lookup].table]; }
  int64_t total_rows() const;
  /// What a row holds until it is first changed.
  void initial_row(uint64_t seed, int64_t table, int64_t row, std::span<float> weights) const;

  /// From a model's features to the group's lookups.
  BatchCapacity capacity_for(const BatchCapacity& features) const;
  /// Likewise the bags of a batch. It returns `batch` itself if that has them already.
  const Batch& bags_in(const Batch& batch, Batch& room) const;
  /// Of all parts of the stack.
  std::vector<int64_t> items_in(const Batch& batch) const;
};

/// Some or all rows of a lookup's table.
struct Shard {
  int64_t lookup = 0;
  RowShare share;
};

/// All rows, for every lookup.
std::vector<Shard> whole_tables(const TableGroup& group);
/// The first shard of each table.
std::vector<Shard> one_for_each_table(const TableGroup& group, const std::vector<Shard>& shards);
/// The rows that these shards have keys for.
int64_t held_rows(const TableGroup& group, const std::vector<Shard>& shards);

}  // namespace hotrow
