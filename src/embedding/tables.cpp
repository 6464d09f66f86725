#include "embedding/tables.h"

#include <algorithm>
#include <utility>

#include "embedding/initial_bound.h"
#include "embedding/reference_bags.h"

namespace hotrow {
namespace {

std::vector<Shard> whole_tables(const EmbeddingConfig& config) {
  std::vector<Shard> shards(config.tables.size());
  for (int64_t table = 0; Shard & shard : shards) shard.table = table++;
  return shards;
}

int64_t held_rows(const EmbeddingConfig& config, const std::vector<Shard>& shards) {
  int64_t rows = 0;
  for (const Shard& shard : shards) rows += shard.share.local_rows(config.tables[shard.table].rows);
  return rows;
}

}  // namespace

EmbeddingTables::EmbeddingTables(MemoryPool& pool, const EmbeddingConfig& config,
                                 const Optimizer& optimizer)
    : EmbeddingTables(pool, config, optimizer, whole_tables(config)) {}

EmbeddingTables::EmbeddingTables(MemoryPool& pool, EmbeddingConfig config,
                                 const Optimizer& optimizer, std::vector<Shard> shards)
    : config_(std::move(config)),
      shards_(std::move(shards)),
      slot_map_(held_rows(config_, shards_)),
      state_width_(optimizer.state_width(config_.dim)),
      store_{config_.dim,
             pool.array<float>(&MemoryPlan::table_rows, slot_map_.slots() * config_.dim),
             pool.array<float>(&MemoryPlan::table_moments, slot_map_.slots() * state_width_),
             pool.array<uint8_t>(&MemoryPlan::table_bookkeeping, slot_map_.slots())},
      device_layouts_(
          pool.array<TableLayout>(&MemoryPlan::table_bookkeeping, std::ssize(shards_))) {
  uint32_t first_key = 0;
  for (const auto& [number, share] : shards_) {
    const TableConfig& table = config_.tables[number];
    TableLayout layout{.first_key = first_key,
                       .rows = static_cast<uint32_t>(table.rows),
                       .expansion = static_cast<uint32_t>(table.multi_hot_size),
                       .pooling = table.pooling,
                       .table = static_cast<uint32_t>(number),
                       .share = share};
    if (config_.exact_multi_hot && table.multi_hot_size > 1) {
      layout.stored_bags = pool.array<uint32_t>(&MemoryPlan::table_bookkeeping,
                                                table.rows * (table.multi_hot_size - 1));
    }
    layouts_.push_back(layout);
    first_key += share.local_rows(table.rows);
  }
}

void EmbeddingTables::initialize(Stream& stream, uint64_t seed) {
  for (const TableLayout& layout : layouts_) {
    stream.run(InitRows{store_.weights + slot_map_.slot_of(layout.first_key) * store_.dim,
                        layout.share.local_rows(layout.rows), store_.dim,
                        RandomKey{seed}.at(kTableRows).at(layout.table),
                        config_.tables[layout.table].bound(), layout.share});
  }
  stream.zero(store_.moments, slot_map_.slots() * state_width_ * size_of(NumberType::kFloat32));
  stream.zero(store_.touched, slot_map_.slots());
  stream.upload(device_layouts_, layouts_);
  if (config_.exact_multi_hot && !layouts_.empty()) store_reference_bags(stream);
}

void EmbeddingTables::store_reference_bags(Stream& stream) {
  constexpr int64_t kBlock = 1 << 20;
  ReferenceBagDraws draws(config_.multi_hot_distribution);
  std::vector<uint32_t> members;
  // All tables draw from one sequence, those that are held elsewhere too.
  for (int64_t number = 0; number <= layouts_.back().table; ++number) {
    const TableConfig& table = config_.tables[number];
    const TableLayout* layout = layout_of(number);
    const int64_t count = table.rows * (table.multi_hot_size - 1);
    for (int64_t done = 0; done < count; done += kBlock) {
      members.resize(std::min(kBlock, count - done));
      for (uint32_t& member : members) member = draws.next(table.rows);
      if (layout != nullptr)
        stream.upload(const_cast<uint32_t*>(layout->stored_bags) + done, members);
    }
  }
}

const TableLayout* EmbeddingTables::layout_of(int64_t table) const {
  const auto found = std::ranges::find(layouts_, table, &TableLayout::table);
  return found == layouts_.end() ? nullptr : &*found;
}

std::vector<int64_t> EmbeddingTables::touched_rows(Stream& stream, int64_t table) const {
  const TableLayout* layout = layout_of(table);
  if (layout == nullptr) return {};
  const auto touched = stream.download(store_.touched + slot_map_.slot_of(layout->first_key),
                                       layout->share.local_rows(layout->rows));
  std::vector<int64_t> rows;
  for (int64_t row = 0; row < layout->rows; ++row) {
    if (layout->share.holds(row) && touched[layout->share.local_of(row)] != 0) rows.push_back(row);
  }
  return rows;
}

EmbeddingTables::Block EmbeddingTables::first_block(const TableLayout& layout,
                                                    std::span<const int64_t> rows) const {
  constexpr int64_t kBlockFloats = 1 << 20;
  const auto end = std::ranges::lower_bound(rows, rows.front() + kBlockFloats / store_.dim);
  Block block{{rows.begin(), end}, slot_map_.slots(), 0};
  int64_t last_slot = -1;
  for (const int64_t row : block.rows) {
    if (!layout.share.holds(row)) continue;
    block.first_slot = std::min(block.first_slot, slot_of(layout, row));
    last_slot = std::max(last_slot, slot_of(layout, row));
  }
  block.slots = std::max<int64_t>(last_slot + 1 - block.first_slot, 0);
  return block;
}

void EmbeddingTables::read_rows(Stream& stream, int64_t table, std::span<const int64_t> rows,
                                absl::FunctionRef<void(const std::vector<float>&)> use,
                                RowPart part) const {
  const int64_t width = width_of(part);
  std::vector<float> values;
  while (!rows.empty()) {
    const TableLayout& layout = *layout_of(table);
    const Block block = first_block(layout, rows);
    const auto stored =
        stream.download(array_of(part) + block.first_slot * width, block.slots * width);
    values.clear();
    for (const int64_t row : block.rows) {
      const auto first = stored.begin() + (slot_of(layout, row) - block.first_slot) * width;
      values.insert(values.end(), first, first + width);
    }
    use(values);
    rows = rows.subspan(block.rows.size());
  }
}

void EmbeddingTables::write_rows(Stream& stream, int64_t table, std::span<const int64_t> rows,
                                 std::span<const float> values, RowPart part) {
  const int64_t width = width_of(part);
  for (const TableLayout* layout = layout_of(table); layout != nullptr && !rows.empty();) {
    const Block block = first_block(*layout, rows);
    float* array = array_of(part) + block.first_slot * width;
    auto touched = stream.download(store_.touched + block.first_slot, block.slots);
    auto stored = stream.download(array, block.slots * width);
    for (const int64_t row : block.rows) {
      const auto given = std::exchange(values, values.subspan(width)).first(width);
      if (!layout->share.holds(row)) continue;
      const int64_t place = slot_of(*layout, row) - block.first_slot;
      touched[place] = 1;
      std::ranges::copy(given, stored.begin() + place * width);
    }
    stream.upload(store_.touched + block.first_slot, touched);
    stream.upload(array, stored);
    rows = rows.subspan(block.rows.size());
  }
}

}  // namespace hotrow
