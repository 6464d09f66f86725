#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace hotrow {

/// The order in which an epoch visits the rows [0, rows): each exactly once. It is computed, not
/// stored, so any position can be asked for at any time.
class RowOrder {
 public:
  /// A data set with more rows than this may not fit the page cache. It is shuffled in runs of
  /// kRunRows consecutive rows, so that a read from the disk serves more than one row.
  static constexpr int64_t kMostRowsShuffledSingly = int64_t{1} << 25;
  static constexpr int64_t kRunRows = 64;

  /// Without `shuffle`, position i is row i.
  RowOrder(int64_t rows, bool shuffle, uint64_t seed, int64_t epoch);

  /// The rows at positions first_position, first_position + 1, ..., all below the row count.
  void fill(int64_t first_position, std::span<int64_t> rows) const;

 private:
  int64_t shuffled_run(int64_t position) const;

  int64_t run_rows_;
  int64_t shuffled_runs_;  ///< Rows after these runs keep their places.
  int half_bits_;
  std::array<uint64_t, 6> round_keys_;
};

}  // namespace hotrow
