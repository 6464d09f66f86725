#include "embedding/tables.h"

#include <algorithm>
#include <utility>

#include "base/number_arrays.h"
#include "base/parallel_tasks.h"
#include "embedding/reference_bags.h"

namespace hotrow {

TableLayout make_layout(MemoryPool& pool, const TableGroup& config, int64_t lookup,
                        bool sees_whole_bags) {
  const Lookup& given = config.lookups[lookup];
  TableLayout layout{.rows = static_cast<uint32_t>(config.table_of(lookup).rows),
                     .feature = static_cast<uint32_t>(given.feature)};
  if (!sees_whole_bags) return layout;
  layout.expansion = static_cast<uint32_t>(given.multi_hot_size);
  layout.pooling = given.pooling;
  if (config.exact_multi_hot && given.multi_hot_size > 1) {
    layout.stored_bags = pool.array<uint32_t>(&MemoryPlan::table_bookkeeping,
                                              layout.rows * (given.multi_hot_size - 1));
  }
  return layout;
}

EmbeddingTables::EmbeddingTables(MemoryPool& pool, const TableGroup& config,
                                 const Optimizer& optimizer, const SpillPlan& spill)
    : EmbeddingTables(pool, config, optimizer, whole_tables(config), spill) {}

EmbeddingTables::EmbeddingTables(MemoryPool& pool, TableGroup config, const Optimizer& optimizer,
                                 std::vector<Shard> shards, const SpillPlan& spill,
                                 RowSource source)
    : config_(std::move(config)),
      shards_(std::move(shards)),
      slot_map_(held_rows(config_, shards_), spill.slots),
      state_width_(optimizer.state_width(config_.dim)),
      device_layouts_(pool.array<TableLayout>(&MemoryPlan::table_bookkeeping, std::ssize(shards_))),
      source_(std::move(source)) {
  std::vector<int64_t> first_keys(config_.tables.size(), -1);
  std::vector<char> has_mean(config_.tables.size());
  for (const Lookup& lookup : config_.lookups)
    has_mean[lookup.table] |= lookup.pooling == Pooling::kMean;
  for (int64_t keys = 0; const auto& [lookup, share] : shards_) {
    TableLayout& layout =
        layouts_.emplace_back(make_layout(pool, config_, lookup, share.is_whole()));
    const int64_t table = config_.lookups[lookup].table;
    const bool is_first = first_keys[table] < 0;
    if (is_first) first_keys[table] = std::exchange(keys, keys + share.local_rows(layout.rows));
    layout.first_key = first_keys[table];
    layout.share = share;
    layout.shares_with_a_mean = share.is_whole() && has_mean[table] != 0;
    if (!is_first) continue;
    held_tables_.push_back(table);
    held_layouts_.push_back(layout);
  }
  const int64_t slots = is_mapped() ? 0 : slot_map_.slots();
  const bool is_fp32 = config_.row_type == NumberType::kFloat32;
  store_ = {config_.dim,
            is_fp32 ? pool.array<float>(&MemoryPlan::table_rows, slots * config_.dim) : nullptr,
            pool.array<float>(&MemoryPlan::table_moments, slots * state_width_),
            pool.array<uint8_t>(&MemoryPlan::table_bookkeeping, slots),
            config_.row_type,
            is_fp32 ? nullptr : pool.array<uint16_t>(&MemoryPlan::table_rows, slots * config_.dim),
            pool.array<TableLayout>(&MemoryPlan::table_bookkeeping, std::ssize(held_tables_)),
            std::ssize(held_tables_)};
  if (spill.slots == 0) return;
  cache_ = std::make_unique<RowCache>(
      pool, spill, store_, state_width_, slot_map_.keys(),
      [this](Stream& stream, std::span<RowInSlot> rows) { make_rows(stream, rows); });
}

void EmbeddingTables::initialize(Stream& stream, uint64_t seed) {
  seed_ = seed;
  for (size_t held = 0; const int64_t table : held_tables_)
    held_layouts_[held++].rounding =
        RandomKey{seed}.at(kRowRounding).at(config_.tables[table].number);
  stream.upload(const_cast<TableLayout*>(store_.tables), held_layouts_);
  stream.upload(device_layouts_, layouts_);
  store_reference_bags(stream, config_, shards_, layouts_);
  if (is_mapped()) return;
  if (cache_) {
    stream.wait();
    return cache_->reset();
  }
  for (size_t held = 0; const TableLayout& layout : held_layouts_) {
    InitRows rows = first_weights(held++);
    rows.weights = part_of(RowPart::kWeights).array + layout.first_key * store_.row_bytes();
    stream.run(rows);
  }
  stream.zero(store_.moments, slot_map_.slots() * state_width_ * size_of(NumberType::kFloat32));
  stream.zero(store_.touched, slot_map_.slots());
}

InitRows EmbeddingTables::first_weights(size_t held) const {
  const TableLayout& layout = held_layouts_[held];
  const Table& table = config_.tables[held_tables_[held]];
  return {store_.data(), layout.share.local_rows(layout.rows),
          store_.dim,    RandomKey{seed_}.at(kTableRows).at(table.number),
          table.bound,   layout.share,
          store_.type};
}

void EmbeddingTables::make_rows(Stream& stream, std::span<RowInSlot> rows) const {
  for (size_t held = 0; const TableLayout& layout : held_layouts_) {
    InitRows own = first_weights(held++);
    own.listed = rows.data();
    own.rows =
        std::ranges::lower_bound(rows, layout.first_key + own.rows, {}, &RowInSlot::local_row) -
        rows.begin();
    for (RowInSlot& row : rows.first(own.rows)) row.local_row -= layout.first_key;
    if (own.rows > 0) stream.run(own);
    rows = rows.subspan(own.rows);
  }
}

const TableLayout* EmbeddingTables::layout_of(int64_t table) const {
  const auto found = std::ranges::find(held_tables_, table);
  return found == held_tables_.end() ? nullptr : &held_layouts_[found - held_tables_.begin()];
}

const RowShare* EmbeddingTables::share_of(int64_t table) const {
  const TableLayout* layout = layout_of(table);
  return layout == nullptr ? nullptr : &layout->share;
}

void EmbeddingTables::fetch_mapped(std::span<const uint32_t> keys, std::byte* rows) const {
  constexpr int64_t kTaskRows = 4096;
  const auto fetch = [&](int64_t task) {
    for (int64_t i = task * kTaskRows; i < std::min(std::ssize(keys), (task + 1) * kTaskRows);
         ++i) {
      const auto held =
          std::ranges::upper_bound(held_layouts_, keys[i], {}, &TableLayout::first_key) - 1;
      source_(held_tables_[held - held_layouts_.begin()], keys[i] - held->first_key,
              rows + i * store_.row_bytes());
    }
  };
  const int64_t tasks = ceil_div(std::ssize(keys), kTaskRows);
  tasks == 1 ? fetch(0) : run_parallel_tasks(tasks, fetch);
}

std::vector<int64_t> EmbeddingTables::touched_rows(Stream& stream, int64_t table) const {
  const TableLayout* layout = layout_of(table);
  if (layout == nullptr) return {};
  const int64_t keys = layout->share.local_rows(layout->rows);
  std::vector<int64_t> rows;
  const auto add = [&](int64_t key) {
    rows.push_back(layout->share.row_of(key - layout->first_key));
  };
  if (cache_) {
    cache_->for_touched(stream, layout->first_key, layout->first_key + keys, add);
  } else {
    const auto touched = stream.download(store_.touched + layout->first_key, keys);
    for (int64_t local = 0; local < keys; ++local) {
      if (touched[local] != 0) add(layout->first_key + local);
    }
  }
  if (!layout->share.is_whole()) std::ranges::sort(rows);
  return rows;
}

EmbeddingTables::Part EmbeddingTables::part_of(RowPart part) const {
  if (part == RowPart::kWeights)
    return {store_.type, store_.dim, static_cast<std::byte*>(store_.data()), 0};
  return {NumberType::kFloat32, state_width_, reinterpret_cast<std::byte*>(store_.moments),
          store_.row_bytes()};
}

EmbeddingTables::Block EmbeddingTables::first_block(const TableLayout& layout,
                                                    std::span<const int64_t> rows) const {
  constexpr int64_t kBlockFloats = 1 << 20;
  const int64_t most = kBlockFloats / store_.dim;
  Block block{rows.first(cache_
                             ? std::min(most, std::ssize(rows))
                             : std::ranges::lower_bound(rows, rows.front() + most) - rows.begin())};
  for (int64_t place = 0; place < std::ssize(block.rows); ++place) {
    if (layout.share.holds(rows[place])) block.places.push_back(place);
  }
  if (block.places.empty()) return block;
  const auto key_at = [&](int64_t place) { return key_of(layout, rows[place]); };
  if (!layout.share.is_whole()) std::ranges::sort(block.places, {}, key_at);
  for (const int64_t place : block.places) block.keys.push_back(key_at(place));
  block.first_slot = block.keys.front();
  block.slots = block.keys.back() + 1 - block.first_slot;
  return block;
}

void EmbeddingTables::read_rows(Stream& stream, int64_t table, std::span<const int64_t> rows,
                                absl::FunctionRef<void(const std::vector<float>&)> use,
                                RowPart which) const {
  const Part part = part_of(which);
  std::vector<float> values;
  while (!rows.empty()) {
    const Block block = first_block(*layout_of(table), rows);
    values.assign(block.rows.size() * part.width, 0);
    const auto row = [&](int64_t i) {
      return std::span(values).subspan(block.places[i] * part.width, part.width);
    };
    if (cache_) {
      cache_->read(stream, block.keys, [&](int64_t i, const std::byte* record) {
        if (record != nullptr) return widen_numbers(part.type, record + part.record_offset, row(i));
        if (which == RowPart::kWeights)
          config_.initial_row(seed_, table, rows[block.places[i]], row(i));
      });
    } else {
      const auto stored =
          stream.download(part.array + block.first_slot * part.bytes(), block.slots * part.bytes());
      for (int64_t i = 0; i < std::ssize(block.keys); ++i)
        widen_numbers(part.type, stored.data() + (block.keys[i] - block.first_slot) * part.bytes(),
                      row(i));
    }
    use(values);
    rows = rows.subspan(block.rows.size());
  }
}

void EmbeddingTables::write_rows(Stream& stream, int64_t table, std::span<const int64_t> rows,
                                 std::span<const float> values, RowPart which) {
  const Part part = part_of(which);
  for (const TableLayout* layout = layout_of(table); layout != nullptr && !rows.empty();) {
    const Block block = first_block(*layout, rows);
    const auto copy = [&](int64_t i, std::byte* to) {
      narrow_numbers(part.type, values.subspan(block.places[i] * part.width, part.width), to);
    };
    if (cache_) {
      cache_->write(stream, block.keys,
                    [&](int64_t i, std::byte* record) { copy(i, record + part.record_offset); });
    } else {
      std::byte* array = part.array + block.first_slot * part.bytes();
      auto touched = stream.download(store_.touched + block.first_slot, block.slots);
      auto stored = stream.download(array, block.slots * part.bytes());
      for (int64_t i = 0; i < std::ssize(block.keys); ++i) {
        touched[block.keys[i] - block.first_slot] = 1;
        copy(i, stored.data() + (block.keys[i] - block.first_slot) * part.bytes());
      }
      stream.upload(store_.touched + block.first_slot, touched);
      stream.upload(array, stored);
    }
    rows = rows.subspan(block.rows.size());
    values = values.subspan(block.rows.size() * part.width);
  }
}

}  // namespace hotrow
