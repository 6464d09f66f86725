#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "backend/batch_index.h"
#include "base/numbers.h"
#include "data/bag_lengths.h"

namespace hotrow {

struct TableConfig {
  std::string feature;
  int64_t rows = 0;
  Pooling pooling = Pooling::kSum;
  int64_t multi_hot_size = 1;  ///< Ids that each input id becomes, itself included.
  /// Rows start uniform within this of 0. If it is 0, within 1/sqrt(rows), as in TorchRec.
  float initial_bound = 0;

  float bound() const {
    if (initial_bound > 0) return initial_bound;
    return static_cast<float>(1 / std::sqrt(static_cast<double>(rows)));
  }
  /// TorchRec's name for the table's weights.
  std::string tensor_name() const {
    return "sparse_arch.embedding_bag_collection.embedding_bags.t_" + feature + ".weight";
  }
};

struct EmbeddingConfig {
  std::vector<TableConfig> tables;
  int64_t dim = 0;
  MultiHotDistribution multi_hot_distribution = MultiHotDistribution::kUniform;
  bool exact_multi_hot = false;  ///< The reference's stored MT19937 bags, rather than hashed ones.
  NumberType row_type = NumberType::kFloat32;

  int64_t total_rows() const {
    int64_t rows = 0;
    for (const TableConfig& table : tables) rows += table.rows;
    return rows;
  }
  bool expands_ids() const {
    return std::ranges::any_of(tables, [](const auto& table) { return table.multi_hot_size > 1; });
  }
  /// What a row holds until it is first changed.
  void initial_row(uint64_t seed, int64_t table, int64_t row, std::span<float> weights) const {
    const RandomKey key = RandomKey{seed}.at(kTableRows).at(table).at(row);
    const float bound = tables[table].bound();
    with_type(row_type, [&]<class W>(W) {
      for (uint32_t i = 0; i < dim; ++i)
        weights[i] = to_float(from_float<W>(bound * key.symmetric(i)));
    });
  }
};

/// Some or all rows of a table.
struct Shard {
  int64_t table = 0;
  RowShare share;
};

/// The batch that buffers are made for. None has more samples. One with more ids makes them grow.
struct BatchCapacity {
  int64_t samples = 0;
  std::vector<BagLengths> bags;  ///< For each table, before the multi-hot expansion.

  /// Of the global batch, if this is of one rank's slice.
  BatchCapacity over_ranks(int ranks) const { return {samples * ranks, bags}; }
};

}  // namespace hotrow
