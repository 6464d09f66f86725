#pragma once

#include "embedding/table_config.h"

namespace hotrow {

/// How far from 0 a table's rows start.
inline float initial_bound(const TableConfig& table) {
  return table.bound();
}

}  // namespace hotrow
