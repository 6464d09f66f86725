#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace hotrow {

/// An id that the input left empty.
constexpr int64_t kMissingId = std::numeric_limits<int64_t>::min();

/// Buckets and calendar parts have the ids from here on, which no cell's id can equal.
constexpr int64_t kFirstDerivedId = kMissingId + 1;
constexpr int64_t kDerivedIds = 1 << 16;
constexpr int64_t kFirstCellId = kFirstDerivedId + kDerivedIds;

/// Rows of a data set in host memory. Refilling one allocates only when it grows.
struct Batch {
  int64_t rows = 0;
  std::vector<float> dense;   ///< [rows, dense features], finite and already transformed.
  std::vector<float> labels;  ///< [rows, labels], scaled. NaN where a row lacks one.
  /// Bags lie feature after feature: with k = feature * rows + row, a bag is
  /// ids[offsets[k], offsets[k + 1]). A bag may be empty.
  std::vector<uint32_t> offsets;
  /// Ids as the input has them. An IdMap turns them into table rows, in place.
  std::vector<int64_t> ids;
  std::vector<float> weights;     ///< Of each row's loss, [rows]. Empty where all are 1.
  std::vector<int64_t> groups;    ///< For grouped metrics, [rows]. Empty where there are none.
  std::vector<float> id_weights;  ///< One for each of `ids`. Empty where all are 1.
  std::vector<double> times;      ///< Of the --time_column, [rows]. Empty where there is none.

  int64_t id_count(int64_t feature) const {
    return offsets[(feature + 1) * rows] - offsets[feature * rows];
  }
  std::span<int64_t> ids_of(int64_t feature) {
    return {ids.data() + offsets[feature * rows], ids.data() + offsets[(feature + 1) * rows]};
  }
};

}  // namespace hotrow
