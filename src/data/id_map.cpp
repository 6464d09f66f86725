#include "data/id_map.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "data/parallel_tasks.h"

namespace hotrow {
namespace {

constexpr int64_t kMostTableRows = std::numeric_limits<uint32_t>::max();

using IdCounts = absl::flat_hash_map<int64_t, int64_t>;

/// Calls `visit` on each id, having asked for its place in `map` a few ids earlier: the large maps
/// are far bigger than the processor's caches.
template <class Map, class Visit>
void visit_with_prefetch(std::span<int64_t> ids, const Map& map, const Visit& visit) {
  constexpr size_t kAhead = 8;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (i + kAhead < ids.size()) map.prefetch(ids[i + kAhead]);
    visit(ids[i]);
  }
}

std::vector<IdCounts> count_ids(const Dataset& data) {
  constexpr int64_t kChunkRows = 16384;
  std::vector<IdCounts> counts(data.schema().sparse.size());
  std::vector<int64_t> rows;
  Batch batch;
  for (int64_t first = 0; first < data.rows(); first += kChunkRows) {
    rows.resize(std::min(kChunkRows, data.rows() - first));
    std::iota(rows.begin(), rows.end(), first);
    data.read(rows, batch);
    run_parallel_tasks(std::ssize(counts), [&](int64_t feature) {
      IdCounts& seen = counts[feature];
      visit_with_prefetch(batch.ids_of(feature), seen, [&](int64_t id) { ++seen[id]; });
    });
  }
  return counts;
}

std::vector<int64_t> commonest_ids(const IdCounts& counts, int64_t min_count) {
  std::vector<std::pair<int64_t, int64_t>> ranked;
  for (const auto& [id, count] : counts) {
    if (id != kMissingId && count >= min_count) ranked.emplace_back(-count, id);
  }
  std::ranges::sort(ranked);
  std::vector<int64_t> ids(ranked.size());
  std::ranges::transform(ranked, ids.begin(), [](const auto& entry) { return entry.second; });
  return ids;
}

void reduce_modulo(std::span<int64_t> ids, int64_t table_rows) {
  // Lemire, Kaser and Kurz's remainder by two products, which is exact for 32-bit operands.
  const uint64_t divisor = table_rows;
  const uint64_t reciprocal = std::numeric_limits<uint64_t>::max() / divisor + 1;
  for (int64_t& id : ids) {
    const uint64_t value = id & -int64_t{id != kMissingId};
    if (value >> 32 == 0) [[likely]] {
      const uint64_t fraction = reciprocal * value;
      id = static_cast<__uint128_t>(fraction) * divisor >> 64;
    } else {
      const int64_t remainder = id % table_rows;
      id = remainder < 0 ? remainder + table_rows : remainder;
    }
  }
}

}  // namespace

IdMap IdMap::modulo(std::vector<int64_t> table_rows) {
  for (size_t table = 0; table < table_rows.size(); ++table) {
    if (table_rows[table] >= 1 && table_rows[table] <= kMostTableRows) continue;
    throw OptionError("Table {} cannot have {} rows. Choose a size from 1 to {}.", table,
                      table_rows[table], format_count(kMostTableRows));
  }
  IdMap map;
  map.table_rows_ = std::move(table_rows);
  return map;
}

IdMap IdMap::fit(const Dataset& train, int64_t min_count) {
  return from_vocabularies(std::vector<std::vector<int64_t>>(train.schema().sparse.size()))
      .extended(train, min_count);
}

IdMap IdMap::extended(const Dataset& train, int64_t min_count) const {
  std::vector<IdCounts> counts = count_ids(train);
  std::vector<std::vector<int64_t>> ids = vocabularies_;
  run_parallel_tasks(std::ssize(counts), [&](int64_t feature) {
    for (const int64_t known : ids[feature]) counts[feature].erase(known);
    const auto added = commonest_ids(std::exchange(counts[feature], {}), min_count);
    ids[feature].insert(ids[feature].end(), added.begin(), added.end());
  });
  IdMap map = from_vocabularies(std::move(ids));
  map.texts_ = texts_;
  return map;
}

IdMap IdMap::from_vocabularies(std::vector<std::vector<int64_t>> ids) {
  IdMap map;
  map.rows_by_id_.resize(ids.size());
  map.table_rows_.resize(ids.size());
  run_parallel_tasks(std::ssize(ids), [&](int64_t feature) {
    if (std::ssize(ids[feature]) > kMostTableRows - kFirstIdRow) {
      throw DataError("Sparse feature {} has {} ids, too many for one table. Raise --min_count.",
                      feature, format_count(std::ssize(ids[feature])));
    }
    auto& rows = map.rows_by_id_[feature];
    rows.reserve(ids[feature].size() + 1);
    rows[kMissingId] = kMissingRow;
    uint32_t next_row = kFirstIdRow;
    for (const int64_t id : ids[feature]) {
      if (rows.try_emplace(id, next_row++).second) continue;
      throw DataError(
          "The vocabulary of sparse feature {} has two rows for id {}, so it is damaged. Copy or "
          "save the model again.",
          feature, id);
    }
    map.table_rows_[feature] = next_row;
  });
  map.vocabularies_ = std::move(ids);
  return map;
}

void IdMap::apply(Batch& batch) const {
  for (int64_t feature = 0; feature < std::ssize(table_rows_); ++feature) {
    if (!has_vocabularies()) {
      reduce_modulo(batch.ids_of(feature), table_rows_[feature]);
      continue;
    }
    visit_with_prefetch(batch.ids_of(feature), rows_by_id_[feature],
                        [&](int64_t& id) { id = row_of(feature, id); });
  }
}

}  // namespace hotrow
