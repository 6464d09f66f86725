#pragma once

#include <numeric>

#include "embedding/device_bags.h"
#include "embedding/own_tables.h"
#include "support/backends.h"

namespace hotrow {

inline std::vector<int64_t> first_rows(int64_t count) {
  std::vector<int64_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

inline std::vector<float> weights_of(Stream& stream, const EmbeddingTables& tables, int64_t table,
                                     const std::vector<int64_t>& rows) {
  std::vector<float> weights;
  tables.read_rows(stream, table, rows, [&](const std::vector<float>& block) {
    weights.insert(weights.end(), block.begin(), block.end());
  });
  return weights;
}

/// The rows that one sample looks up in `table`, when it has `ids` there and no other id.
inline std::vector<int64_t> looked_up(MemoryPool& pool, Stream& stream,
                                      const EmbeddingTables& tables, int64_t table,
                                      const std::vector<int64_t>& ids) {
  const auto& configs = tables.config().tables;
  BatchCapacity capacity{1, std::vector<BagLengths>(configs.size())};
  capacity.bags[table] = std::ssize(ids);
  Batch batch{.rows = 1, .offsets = std::vector<uint32_t>(table + 1), .ids = ids};
  batch.offsets.resize(configs.size() + 1, ids.size());
  DeviceBags bags(pool, tables, capacity);
  bags.load(stream, batch, false);

  int64_t first_key = 0;
  for (int64_t i = 0; i < table; ++i) first_key += configs[i].rows;
  std::vector<int64_t> rows;
  const uint32_t count = stream.download(bags.index().offsets + configs.size(), 1)[0];
  for (const uint32_t key : stream.download(bags.index().keys, count))
    rows.push_back(key - first_key);
  return rows;
}

}  // namespace hotrow
