#pragma once

#include <cmath>

#include "embedding/table_config.h"

namespace hotrow {

/// How far from 0 a table's rows start.
inline float initial_bound(const TableConfig& table) {
  if (table.initial_bound > 0) return table.initial_bound;
  return static_cast<float>(1 / std::sqrt(static_cast<double>(table.rows)));
}

}  // namespace hotrow
