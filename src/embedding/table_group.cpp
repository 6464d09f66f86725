#include "embedding/table_group.h"

#include <algorithm>
#include <utility>

namespace hotrow {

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

BatchCapacity TableGroup::capacity_for(const BatchCapacity& features) const {
  BatchCapacity capacity{features.samples};
  for (const Lookup& lookup : lookups)
    capacity.bags.push_back(lookup.position ? BagLengths(1) : features.bags[lookup.feature]);
  return capacity;
}

const Batch& TableGroup::bags_in(const Batch& batch, Batch& room) const {
  bool is_same = std::ssize(batch.offsets) == std::ssize(lookups) * batch.rows + 1;
  for (int64_t i = 0; is_same && i < std::ssize(lookups); ++i)
    is_same = lookups[i].feature == i && !lookups[i].position;
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): a copy would cost each step time.
  if (is_same) return batch;
  room.rows = batch.rows;
  room.offsets.assign(1, 0);
  room.ids.clear();
  for (const Lookup& lookup : lookups) {
    for (int64_t row = 0; row < batch.rows; ++row) {
      const uint32_t* bag = &batch.offsets[lookup.feature * batch.rows + row];
      if (!lookup.position) {
        room.ids.insert(room.ids.end(), batch.ids.begin() + bag[0], batch.ids.begin() + bag[1]);
      } else if (const auto at = lookup.position->find(bag)) {
        room.ids.push_back(batch.ids[*at]);
      }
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
