#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <span>
#include <vector>

#include "backend/memory_pool.h"
#include "embedding/slot_map.h"
#include "embedding/table_config.h"

namespace hotrow {

enum class RowPart { kWeights, kMoments };

/// Rows of a model's tables that one launch pools together, with their optimiser state. Methods
/// name tables and rows by their numbers in the whole model.
class EmbeddingTables {
 public:
  /// All of every table.
  EmbeddingTables(MemoryPool& pool, const EmbeddingConfig& config, const Optimizer& optimizer);
  /// At most one shard of each table, ascending.
  EmbeddingTables(MemoryPool& pool, EmbeddingConfig config, const Optimizer& optimizer,
                  std::vector<Shard> shards);

  /// Rows start uniform within their table's bound, as a function of (seed, table, row, column).
  void initialize(Stream& stream, uint64_t seed);

  const EmbeddingConfig& config() const { return config_; }
  const std::vector<Shard>& shards() const { return shards_; }
  const RowStore& store() const { return store_; }
  const SlotMap& slot_map() const { return slot_map_; }
  const TableLayout* device_layouts() const { return device_layouts_; }
  int64_t width_of(RowPart part) const {
    return part == RowPart::kWeights ? store_.dim : state_width_;
  }

  /// The held rows of a table that training or loading has changed, ascending.
  std::vector<int64_t> touched_rows(Stream& stream, int64_t table) const;
  /// Gives `use` these ascending held rows, a few thousand at a time.
  void read_rows(Stream& stream, int64_t table, std::span<const int64_t> rows,
                 absl::FunctionRef<void(const std::vector<float>&)> use,
                 RowPart part = RowPart::kWeights) const;
  /// Sets those of these ascending rows that are held here. `values` has all of them.
  void write_rows(Stream& stream, int64_t table, std::span<const int64_t> rows,
                  std::span<const float> values, RowPart part = RowPart::kWeights);

 private:
  /// The slots of some rows that lie close enough together to be copied as one block.
  struct Block {
    std::span<const int64_t> rows;
    int64_t first_slot;
    int64_t slots;
  };

  void store_reference_bags(Stream& stream);
  /// Null for a table that has no rows here.
  const TableLayout* layout_of(int64_t table) const;
  int64_t slot_of(const TableLayout& layout, int64_t row) const {
    return slot_map_.slot_of(layout.first_key + layout.share.local_of(row));
  }
  Block first_block(const TableLayout& layout, std::span<const int64_t> rows) const;
  float* array_of(RowPart part) const {
    return part == RowPart::kWeights ? store_.weights : store_.moments;
  }

  EmbeddingConfig config_;
  std::vector<Shard> shards_;
  SlotMap slot_map_;
  int64_t state_width_;
  RowStore store_;
  std::vector<TableLayout> layouts_;
  TableLayout* device_layouts_;
};

}  // namespace hotrow
