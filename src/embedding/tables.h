#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <span>
#include <vector>

#include "backend/memory_pool.h"
#include "embedding/placement.h"
#include "embedding/row_cache.h"
#include "embedding/slot_map.h"
#include "embedding/table_group.h"

namespace hotrow {

enum class RowPart { kWeights, kMoments };

/// Some rows of a group's tables, with their optimiser state. Methods name tables and rows by their
/// numbers in the whole group.
class EmbeddingTables {
 public:
  /// All of every table.
  EmbeddingTables(MemoryPool& pool, const TableGroup& config, const Optimizer& optimizer,
                  const SpillPlan& spill = {});
  /// At most one shard for each lookup, ascending. Those of one table have the same share.
  EmbeddingTables(MemoryPool& pool, TableGroup config, const Optimizer& optimizer,
                  std::vector<Shard> shards, const SpillPlan& spill = {}, RowSource source = {});
  EmbeddingTables(const EmbeddingTables&) = delete;

  /// Rows start uniform within their table's bound, as a function of (seed, table, row, column).
  void initialize(Stream& stream, uint64_t seed);

  const TableGroup& config() const { return config_; }
  const std::vector<Shard>& shards() const { return shards_; }
  const RowStore& store() const { return store_; }
  const SlotMap& slot_map() const { return slot_map_; }
  /// Null where all rows are on the device.
  RowCache* cache() const { return cache_.get(); }
  /// One for each shard.
  const TableLayout* device_layouts() const { return device_layouts_; }
  /// The tables that it has rows of.
  const std::vector<int64_t>& held_tables() const { return held_tables_; }
  bool shares_tables() const { return held_tables_.size() < shards_.size(); }
  /// Null for a table that has no rows here.
  const RowShare* share_of(int64_t table) const;
  /// Whether its rows are with a RowSource, and the store has none.
  bool is_mapped() const { return source_ != nullptr; }
  /// Copies the rows of these keys from the source, end to end.
  void fetch_mapped(std::span<const uint32_t> keys, std::byte* rows) const;
  /// The ids that each one given for a shard becomes.
  int64_t expansion_of(int64_t shard) const { return layouts_[shard].expansion; }
  int64_t width_of(RowPart part) const {
    return part == RowPart::kWeights ? store_.dim : state_width_;
  }

  /// The held rows of a table that training or loading has changed, ascending.
  std::vector<int64_t> touched_rows(Stream& stream, int64_t table) const;
  /// Gives `use` these ascending rows, in blocks. Those that other ranks hold are zeros.
  void read_rows(Stream& stream, int64_t table, std::span<const int64_t> rows,
                 absl::FunctionRef<void(const std::vector<float>&)> use,
                 RowPart which = RowPart::kWeights) const;
  /// Sets those of these ascending rows that are held here. `values` has all of them, and is
  /// rounded to the nearest for rows of 16 bits.
  void write_rows(Stream& stream, int64_t table, std::span<const int64_t> rows,
                  std::span<const float> values, RowPart which = RowPart::kWeights);

 private:
  /// Some rows that are copied together. Without a cache, their slots lie close to each other.
  struct Block {
    std::span<const int64_t> rows;
    std::vector<uint32_t> keys;   ///< Of those that are held here,
    std::vector<int64_t> places;  ///< and where these are in `rows`.
    int64_t first_slot = 0;
    int64_t slots = 0;
  };

  /// Where a part of each row is, on the device and in a cache's records.
  struct Part {
    NumberType type;
    int64_t width;
    std::byte* array;
    int64_t record_offset;

    int64_t bytes() const { return width * size_of(type); }
  };

  InitRows first_weights(size_t held) const;
  void make_rows(Stream& stream, std::span<RowInSlot> rows) const;
  /// Null for a table that has no rows here.
  const TableLayout* layout_of(int64_t table) const;
  static uint32_t key_of(const TableLayout& layout, int64_t row) {
    return layout.first_key + layout.share.local_of(row);
  }
  Block first_block(const TableLayout& layout, std::span<const int64_t> rows) const;
  Part part_of(RowPart part) const;

  TableGroup config_;
  std::vector<Shard> shards_;
  SlotMap slot_map_;
  int64_t state_width_;
  RowStore store_;
  std::vector<TableLayout> layouts_;
  TableLayout* device_layouts_;
  std::vector<int64_t> held_tables_;
  std::vector<TableLayout> held_layouts_;  ///< For each of those.
  RowSource source_;
  std::unique_ptr<RowCache> cache_;
  uint64_t seed_ = 0;
};

/// Of all of a table's rows, from key 0 on. Whoever `sees_whole_bags` expands them and takes their
/// mean: a whole table's holder, or for a split table the rank that has the sample. Others take ids
/// as they are, and sum.
TableLayout make_layout(MemoryPool& pool, const TableGroup& config, int64_t lookup,
                        bool sees_whole_bags);

}  // namespace hotrow
