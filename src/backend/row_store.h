#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "backend/batch_index.h"
#include "base/numbers.h"

namespace hotrow {

/// The device's rows of all tables. Kernels address them by slot, and never know which row of
/// which table a slot holds.
struct RowStore {
  int64_t dim = 0;
  float* weights = nullptr;    ///< [slots, dim], if they are fp32.
  float* moments = nullptr;    ///< [slots, Optimizer::state_width(dim)]
  uint8_t* touched = nullptr;  ///< [slots]: set to 1 by an update.
  NumberType type = NumberType::kFloat32;
  uint16_t* halves = nullptr;           ///< The weights, if they have 16 bits.
  const TableLayout* tables = nullptr;  ///< One for each table, by their keys.
  int64_t table_count = 0;

  HOTROW_PORTABLE void* data() const {
    return type == NumberType::kFloat32 ? static_cast<void*>(weights) : halves;
  }
  HOTROW_PORTABLE int64_t row_bytes() const { return dim * size_of(type); }
  template <class W>
  HOTROW_PORTABLE W* row(int64_t slot) const {
    return static_cast<W*>(data()) + slot * dim;
  }
  HOTROW_PORTABLE float weight(int64_t at) const {
    if (type == NumberType::kFloat32) return weights[at];
    return type == NumberType::kBFloat16 ? to_float(BFloat16{halves[at]})
                                         : to_float(Float16{halves[at]});
  }

  /// The noise of a row's rounding depends on its table and its number there, and so on neither
  /// the rank nor the slot that holds it.
  HOTROW_PORTABLE RandomKey rounding_of(uint32_t key) const {
    const TableLayout* table = tables;
    for (auto left = static_cast<uint32_t>(table_count); left > 1; left -= left / 2) {
      if (table[left / 2].first_key <= key) table += left / 2;
    }
    return table->rounding.at(table->share.row_of(key - table->first_key));
  }
};

struct RowInSlot {
  uint32_t local_row;
  uint32_t slot;
};

struct RowRecord {
  std::byte* record;
  uint32_t slot;
};

}  // namespace hotrow
