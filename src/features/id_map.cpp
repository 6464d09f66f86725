#include "features/id_map.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/parallel_tasks.h"
#include "base/text.h"

namespace hotrow {
namespace {

constexpr int64_t kMostTableRows = std::numeric_limits<uint32_t>::max();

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
    throw OptionError("Embedding table {} cannot have {} rows. Choose a size from 1 to {}.", table,
                      table_rows[table], format_count(kMostTableRows));
  }
  IdMap map;
  map.table_rows_ = std::move(table_rows);
  return map;
}

IdMap IdMap::without_ids(int64_t features) {
  return from_vocabularies(std::vector<std::vector<int64_t>>(features));
}

IdMap IdMap::extended(std::span<const CountedId> added) const {
  std::vector<std::vector<int64_t>> ids = vocabularies_;
  for (const CountedId& entry : added) ids[entry.feature].push_back(entry.id);
  IdMap map = from_vocabularies(std::move(ids));
  map.texts_ = texts_;
  return map;
}

IdMap IdMap::filtered(absl::FunctionRef<bool(int64_t, int64_t)> is_kept) const {
  std::vector<std::vector<int64_t>> ids(vocabularies_.size());
  Texts texts(texts_.size());
  for (int64_t feature = 0; feature < std::ssize(ids); ++feature) {
    for (size_t place = 0; place < vocabularies_[feature].size(); ++place) {
      if (!is_kept(feature, vocabularies_[feature][place])) continue;
      ids[feature].push_back(vocabularies_[feature][place]);
      if (!texts.empty() && place < texts_[feature].size())
        texts[feature].push_back(texts_[feature][place]);
    }
  }
  IdMap map = from_vocabularies(std::move(ids));
  map.texts_ = std::move(texts);
  return map;
}

IdMap IdMap::from_vocabularies(std::vector<std::vector<int64_t>> ids) {
  IdMap map;
  map.rows_by_id_.resize(ids.size());
  map.table_rows_.resize(ids.size());
  run_parallel_tasks(std::ssize(ids), [&](int64_t feature) {
    if (std::ssize(ids[feature]) > kMostTableRows - kFirstIdRow) {
      throw DataError(
          "Sparse feature {} has {} ids, too many for one embedding table. Raise --min_count.",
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
  for (int64_t& item : batch.choice.next_items) item = row_of(0, item);
  for (int64_t feature = 0; feature < std::ssize(table_rows_); ++feature) {
    if (!has_vocabularies()) {
      reduce_modulo(batch.ids_of(feature), table_rows_[owner_of(feature)]);
      continue;
    }
    const std::span<int64_t> ids = batch.ids_of(feature);
    const size_t distinct =
        batch.distinct_rows(feature) < batch.rows ? batch.bag(feature, 0).size() : ids.size();
    // The large maps are far bigger than the processor's caches.
    constexpr size_t kAhead = 8;
    for (size_t i = 0; i < distinct; ++i) {
      if (i + kAhead < distinct) rows_by_id_[owner_of(feature)].prefetch(ids[i + kAhead]);
      ids[i] = row_of(feature, ids[i]);
    }
    repeat_start(ids, distinct);
  }
}

}  // namespace hotrow
