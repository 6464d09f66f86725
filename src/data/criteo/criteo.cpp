#include "data/criteo/criteo.h"

#include <numeric>

#include <fmt/format.h>

namespace hotrow {

const Schema& criteo_schema() {
  static const Schema schema = [] {
    Schema names{.dense = {}, .sparse = {}, .labels = {"label"}};
    for (int i = 0; i < kCriteoDense; ++i) names.dense.push_back(fmt::format("int_{}", i));
    for (int i = 0; i < kCriteoSparse; ++i) names.sparse.push_back(fmt::format("cat_{}", i));
    return names;
  }();
  return schema;
}

void shape_criteo_batch(int64_t rows, Batch& batch) {
  batch.rows = rows;
  batch.dense.resize(rows * kCriteoDense);
  batch.labels.resize(rows);
  batch.ids.resize(rows * kCriteoSparse);
  batch.offsets.resize(rows * kCriteoSparse + 1);
  std::iota(batch.offsets.begin(), batch.offsets.end(), 0U);
}

}  // namespace hotrow
