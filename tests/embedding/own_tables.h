#pragma once

#include <cmath>

#include "embedding/table_group.h"

namespace hotrow {

struct OwnTable {
  int64_t rows = 0;
  int64_t multi_hot_size = 1;
  float bound = 0;  ///< 0 for TorchRec's.
};

/// A group in which each feature has a table to itself.
inline TableGroup own_tables(const std::vector<OwnTable>& tables, TableGroup group) {
  for (int64_t i = 0; const auto& [rows, multi_hot_size, bound] : tables) {
    group.tables.push_back(
        {"t", rows, bound > 0 ? bound : static_cast<float>(1 / std::sqrt(rows)), i});
    group.lookups.push_back({i, i, Pooling::kSum, multi_hot_size});
    ++i;
  }
  return group;
}

}  // namespace hotrow
