#include "embedding/table_group.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "data/catalogue.h"

namespace hotrow {
namespace {

/// To a multiple of 32, and in a large batch of up to a 32nd of it.
int64_t rounded_steps(int64_t steps) {
  return round_up(std::max<int64_t>(steps, 1),
                  std::max<int64_t>(32, std::bit_floor<uint64_t>(steps) / 32));
}

}  // namespace

int64_t TableGroup::total_rows() const {
  int64_t rows = 0;
  for (const Table& table : tables) rows += table.rows;
  return rows;
}

void TableGroup::initial_row(uint64_t seed, int64_t table, int64_t row,
                             std::span<float> weights) const {
  const RandomKey key = RandomKey{seed}.at(kTableRows).at(tables[table].number).at(row);
  const float bound = tables[table].bound;
  with_type(row_type, [&]<class W>(W) {
    for (uint32_t i = 0; i < dim; ++i)
      weights[i] = to_float(from_float<W>(bound * key.symmetric(i)));
  });
}

int64_t StackPart::rows_in(const Batch& batch) const {
  if (kind == kSamples) return batch.share_of(-1).most;
  if (kind == kCandidates) return std::ssize(batch.choice.candidates);
  if (kind == kNextItems && batch.choice.corrections.empty()) return 0;
  return rounded_steps(batch.share_of(feature).most);
}

int64_t StackPart::most_rows(const BatchCapacity& capacity) const {
  if (kind == kSamples) return capacity.samples;
  if (kind == kCandidates) return most;
  return rounded_steps(
      std::min(capacity.samples * most, capacity.bags[feature].most(capacity.samples)));
}

void StackPart::list_items(const Batch& batch, std::vector<int64_t>& items) const {
  const size_t end = items.size() + rows_in(batch);
  if (kind == kCandidates) std::ranges::copy(batch.choice.candidates, std::back_inserter(items));
  for (int64_t row = 0; kind != kCandidates && items.size() < end && row < batch.rows; ++row) {
    const std::span<const int64_t> bag = batch.bag(feature, row);
    if (bag.empty()) continue;
    items.insert(items.end(), bag.begin() + (kind == kNextItems ? 1 : 0), bag.end());
    if (kind == kNextItems) items.push_back(batch.choice.next_items[row]);
  }
  items.resize(end, ItemChoice::kNoItem);
}

std::vector<int64_t> TableGroup::items_in(const Batch& batch) const {
  std::vector<int64_t> items;
  for (const StackPart& part : stack) part.list_items(batch, items);
  return items;
}

BatchCapacity TableGroup::capacity_for(const BatchCapacity& features) const {
  BatchCapacity capacity{stack.empty() ? features.samples : 0};
  for (const StackPart& part : stack) capacity.samples += part.most_rows(features);
  for (const Lookup& lookup : lookups) capacity.bags.push_back(features.bags[lookup.feature]);
  if (!stack.empty()) capacity.bags.front() = 1;
  return capacity;
}

const Batch& TableGroup::bags_in(const Batch& batch, Batch& room) const {
  bool is_same = stack.empty() && std::ssize(batch.offsets) == std::ssize(lookups) * batch.rows + 1;
  for (int64_t i = 0; is_same && i < std::ssize(lookups); ++i) is_same = lookups[i].feature == i;
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): a copy would cost each step time.
  if (is_same) return batch;
  const std::vector<int64_t> items = items_in(batch);
  const Catalogue* catalogue = batch.choice.catalogue;
  room.rows = stack.empty() ? batch.rows : std::ssize(items);
  room.offsets.assign(1, 0);
  room.ids.clear();
  for (const Lookup& lookup : lookups) {
    const auto bag_of = [&](int64_t row) -> std::span<const int64_t> {
      if (stack.empty()) return batch.bag(lookup.feature, row);
      if (items[row] == ItemChoice::kNoItem) return {};
      if (&lookup != lookups.data()) return catalogue->features().bag(lookup.feature, items[row]);
      return {&items[row],
              catalogue == nullptr || catalogue->uses_id(items[row], batch.choice) ? 1U : 0U};
    };
    for (int64_t row = 0; row < room.rows; ++row) {
      for (const int64_t id : bag_of(row)) room.ids.push_back(id);
      room.offsets.push_back(room.ids.size());
    }
  }
  return room;
}

std::vector<Shard> whole_tables(const TableGroup& group) {
  std::vector<Shard> shards(group.lookups.size());
  for (int64_t lookup = 0; Shard & shard : shards) shard.lookup = lookup++;
  return shards;
}

std::vector<Shard> one_for_each_table(const TableGroup& group, const std::vector<Shard>& shards) {
  std::vector<Shard> firsts;
  std::vector<char> is_met(group.tables.size());
  for (const Shard& shard : shards) {
    if (std::exchange(is_met[group.lookups[shard.lookup].table], 1) == 0) firsts.push_back(shard);
  }
  return firsts;
}

int64_t held_rows(const TableGroup& group, const std::vector<Shard>& shards) {
  int64_t rows = 0;
  for (const Shard& shard : one_for_each_table(group, shards))
    rows += shard.share.local_rows(group.table_of(shard.lookup).rows);
  return rows;
}

}  // namespace hotrow
