#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <span>
#include <vector>

#include "backend/memory_pool.h"
#include "embedding/slot_map.h"
#include "embedding/table_config.h"

namespace hotrow {

/// All embedding tables of a model, with their optimiser state.
class EmbeddingTables {
 public:
  EmbeddingTables(MemoryPool& pool, EmbeddingConfig config, const Optimizer& optimizer);

  /// Rows start uniform in +-1/sqrt(table rows), as a function of (seed, table, row, column).
  void initialize(Stream& stream, uint64_t seed);

  const EmbeddingConfig& config() const { return config_; }
  const RowStore& store() const { return store_; }
  const SlotMap& slot_map() const { return slot_map_; }
  const TableLayout* device_layouts() const { return device_layouts_; }

  /// The rows of a table that training or loading has changed, ascending.
  std::vector<int64_t> touched_rows(Stream& stream, int64_t table) const;
  /// Gives `use` the weights of these ascending rows, a few thousand rows at a time.
  void read_rows(Stream& stream, int64_t table, std::span<const int64_t> rows,
                 absl::FunctionRef<void(const std::vector<float>&)> use) const;
  /// Sets these ascending rows to `weights`, [rows.size(), dim].
  void write_rows(Stream& stream, int64_t table, std::span<const int64_t> rows,
                  std::span<const float> weights);

  /// From how often each input row occurred: how often each row was looked up.
  std::vector<double> expand_counts(Stream& stream, int64_t table,
                                    const std::vector<double>& counts) const;

 private:
  void store_reference_bags(Stream& stream);
  int64_t slot_of(int64_t table, int64_t row) const {
    return slot_map_.slot_of(layouts_[table].first_key + row);
  }
  /// How many of the first `rows` lie close enough together to be copied as one block.
  size_t block_length(std::span<const int64_t> rows) const;

  EmbeddingConfig config_;
  SlotMap slot_map_;
  int64_t state_width_;
  RowStore store_;
  std::vector<TableLayout> layouts_;
  TableLayout* device_layouts_;
};

}  // namespace hotrow
