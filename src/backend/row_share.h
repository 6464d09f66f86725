#pragma once

#include <cstdint>

#include "base/portable.h"

namespace hotrow {

/// The rows of a table that one rank holds: `width` of every 256.
///
/// Hot rows come first in a vocabulary and in Pareto bags, so ranges of rows would leave most
/// lookups to one rank. Each run of 256 rows is instead scattered over 256 places, and a share is a
/// range of places.
struct RowShare {
  static constexpr uint32_t kPlaces = 256;

  uint32_t first = 0;
  uint32_t width = kPlaces;

  HOTROW_PORTABLE static uint32_t place_of(uint32_t row) { return row * kFactor % kPlaces; }
  HOTROW_PORTABLE bool is_whole() const { return width == kPlaces; }
  HOTROW_PORTABLE bool holds(uint32_t row) const { return place_of(row) - first < width; }

  /// A held row's number among the held ones.
  HOTROW_PORTABLE uint32_t local_of(uint32_t row) const {
    return is_whole() ? row : row / kPlaces * width + place_of(row) - first;
  }
  /// The last few of a table may lie past its end.
  HOTROW_PORTABLE int64_t row_of(int64_t local) const {
    return is_whole() ? local
                      : local / width * kPlaces + (local % width + first) * kInverse % kPlaces;
  }
  HOTROW_PORTABLE int64_t local_rows(int64_t table_rows) const {
    return is_whole() ? table_rows : ceil_div(table_rows, kPlaces) * width;
  }

 private:
  // Near 256 over the golden ratio, which spreads neighbours most evenly, and its inverse.
  static constexpr uint32_t kFactor = 157;
  static constexpr uint32_t kInverse = 181;
};

}  // namespace hotrow
