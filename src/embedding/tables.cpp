#include "embedding/tables.h"

#include <algorithm>
#include <cmath>

#include "embedding/reference_bags.h"

namespace hotrow {

EmbeddingTables::EmbeddingTables(MemoryPool& pool, EmbeddingConfig config,
                                 const Optimizer& optimizer)
    : config_(std::move(config)),
      slot_map_(config_.total_rows()),
      state_width_(optimizer.state_width(config_.dim)),
      store_{config_.dim,
             pool.array<float>(&MemoryPlan::table_rows, slot_map_.slots() * config_.dim),
             pool.array<float>(&MemoryPlan::table_moments, slot_map_.slots() * state_width_),
             pool.array<uint8_t>(&MemoryPlan::table_bookkeeping, slot_map_.slots())},
      device_layouts_(
          pool.array<TableLayout>(&MemoryPlan::table_bookkeeping, std::ssize(config_.tables))) {
  uint32_t first_key = 0;
  for (const TableConfig& table : config_.tables) {
    TableLayout layout{first_key, static_cast<uint32_t>(table.rows),
                       static_cast<uint32_t>(table.multi_hot_size), table.pooling};
    if (config_.exact_multi_hot && table.multi_hot_size > 1) {
      layout.stored_bags = pool.array<uint32_t>(&MemoryPlan::table_bookkeeping,
                                                table.rows * (table.multi_hot_size - 1));
    }
    layouts_.push_back(layout);
    first_key += layout.rows;
  }
}

void EmbeddingTables::initialize(Stream& stream, uint64_t seed) {
  for (int64_t table = 0; table < std::ssize(layouts_); ++table) {
    const int64_t rows = layouts_[table].rows;
    stream.run(InitRows{store_.weights + slot_of(table, 0) * store_.dim, rows, store_.dim,
                        RandomKey{seed}.at(kTableRows).at(table),
                        static_cast<float>(1 / std::sqrt(static_cast<double>(rows)))});
  }
  stream.zero(store_.moments, slot_map_.slots() * state_width_ * size_of(NumberType::kFloat32));
  stream.zero(store_.touched, slot_map_.slots());
  stream.upload(device_layouts_, layouts_);
  if (config_.exact_multi_hot) store_reference_bags(stream);
}

void EmbeddingTables::store_reference_bags(Stream& stream) {
  constexpr int64_t kBlock = 1 << 20;
  ReferenceBagDraws draws(config_.multi_hot_distribution);
  std::vector<uint32_t> members;
  for (const TableLayout& table : layouts_) {
    const int64_t count = int64_t{table.rows} * (table.expansion - 1);
    for (int64_t done = 0; done < count; done += kBlock) {
      members.resize(std::min(kBlock, count - done));
      for (uint32_t& member : members) member = draws.next(table.rows);
      stream.upload(const_cast<uint32_t*>(table.stored_bags) + done, members);
    }
  }
}

std::vector<int64_t> EmbeddingTables::touched_rows(Stream& stream, int64_t table) const {
  const auto touched = stream.download(store_.touched + slot_of(table, 0), layouts_[table].rows);
  std::vector<int64_t> rows;
  for (int64_t row = 0; row < std::ssize(touched); ++row) {
    if (touched[row] != 0) rows.push_back(row);
  }
  return rows;
}

size_t EmbeddingTables::block_length(std::span<const int64_t> rows) const {
  constexpr int64_t kBlockFloats = 1 << 20;
  return std::ranges::lower_bound(rows, rows.front() + kBlockFloats / store_.dim) - rows.begin();
}

void EmbeddingTables::read_rows(Stream& stream, int64_t table, std::span<const int64_t> rows,
                                absl::FunctionRef<void(const std::vector<float>&)> use) const {
  const int64_t dim = store_.dim;
  while (!rows.empty()) {
    const auto wanted = rows.first(block_length(rows));
    const int64_t first = wanted.front();
    auto block = stream.download(store_.weights + slot_of(table, first) * dim,
                                 (wanted.back() + 1 - first) * dim);
    for (int64_t i = 0; i < std::ssize(wanted); ++i) {
      const int64_t offset = wanted[i] - first;
      if (offset != i) std::copy_n(&block[offset * dim], dim, &block[i * dim]);
    }
    block.resize(wanted.size() * dim);
    use(block);
    rows = rows.subspan(wanted.size());
  }
}

void EmbeddingTables::write_rows(Stream& stream, int64_t table, std::span<const int64_t> rows,
                                 std::span<const float> weights) {
  const int64_t dim = store_.dim;
  while (!rows.empty()) {
    const auto given = rows.first(block_length(rows));
    const int64_t first = given.front();
    const int64_t slot = slot_of(table, first);
    auto touched = stream.download(store_.touched + slot, given.back() + 1 - first);
    auto block = stream.download(store_.weights + slot * dim, std::ssize(touched) * dim);
    for (const int64_t row : given) {
      touched[row - first] = 1;
      std::copy_n(weights.begin(), dim, &block[(row - first) * dim]);
      weights = weights.subspan(dim);
    }
    stream.upload(store_.touched + slot, touched);
    stream.upload(store_.weights + slot * dim, block);
    rows = rows.subspan(given.size());
  }
}

std::vector<double> EmbeddingTables::expand_counts(Stream& stream, int64_t table,
                                                   const std::vector<double>& counts) const {
  TableLayout layout = layouts_[table];
  std::vector<uint32_t> stored;
  if (layout.stored_bags != nullptr) {
    stored = stream.download(layout.stored_bags, int64_t{layout.rows} * (layout.expansion - 1));
    layout.stored_bags = stored.data();
  }
  std::vector<double> expanded(layout.rows);
  for (uint32_t row = 0; row < layout.rows; ++row) {
    for (uint32_t k = 0; k < layout.expansion && counts[row] > 0; ++k) {
      expanded[bag_member(layout, table, config_.multi_hot_distribution, row, k)] += counts[row];
    }
  }
  return expanded;
}

}  // namespace hotrow
