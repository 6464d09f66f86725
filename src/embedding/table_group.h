#pragma once

#include <cstdint>
#include <optional>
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
  /// A sequence is the last `length` ids of a bag, and has a lookup for each of them.
  struct Position {
    int64_t place = 0;
    int64_t length = 0;

    /// Where its id is among those of a batch. Empty if the bag is too short.
    std::optional<uint32_t> find(const uint32_t* offsets) const {
      const int64_t at = std::max<int64_t>(offsets[0], offsets[1] - length) + place;
      return at < offsets[1] ? std::optional<uint32_t>(at) : std::nullopt;
    }
  };

  int64_t feature = 0;
  int64_t table = 0;
  Pooling pooling = Pooling::kSum;
  int64_t multi_hot_size = 1;        ///< Ids that each input id becomes, itself included.
  std::optional<Position> position;  ///< Empty for the whole bag.
};

/// The batch that buffers are made for. None has more samples. One with more ids makes them grow.
struct BatchCapacity {
  int64_t samples = 0;
  /// For each feature, or within a group for each lookup. Before the multi-hot expansion.
  std::vector<BagLengths> bags;

  /// Of the global batch, if this is of one rank's slice.
  BatchCapacity over_ranks(int ranks) const { return {samples * ranks, bags}; }
};

/// A model's tables of one width, and the lookups in them. One launch pools them all.
struct TableGroup {
  int64_t dim = 0;
  NumberType row_type = NumberType::kFloat32;
  MultiHotDistribution multi_hot_distribution = MultiHotDistribution::kUniform;
  bool exact_multi_hot = false;  ///< The reference's stored MT19937 bags, rather than hashed ones.
  std::vector<Table> tables;
  std::vector<Lookup> lookups;

  const Table& table_of(int64_t lookup) const { return tables[lookups[lookup].table]; }
  int64_t total_rows() const;
  /// What a row holds until it is first changed.
  void initial_row(uint64_t seed, int64_t table, int64_t row, std::span<float> weights) const;

  /// From a model's features to the group's lookups.
  BatchCapacity capacity_for(const BatchCapacity& features) const;
  /// Likewise the bags of a batch. It returns `batch` itself if that has them already.
  const Batch& bags_in(const Batch& batch, Batch& room) const;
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
