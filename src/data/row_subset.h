#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "data/dataset.h"

namespace hotrow {

/// Some of the rows [0, total), in about a bit for each of them.
class RowSubset {
 public:
  /// Row r is in it if bit r % 64 of word r / 64 is set.
  RowSubset(std::vector<uint64_t> words, int64_t total);
  static RowSubset where(int64_t total, absl::FunctionRef<bool(int64_t)> is_in);
  static RowSubset all(int64_t total) { return RowSubset({}, total).others(); }
  /// One row, at random, from each of `count` equal stretches. A sorted file is sampled evenly.
  static RowSubset spread(int64_t total, int64_t count);
  /// About `count` rows that are later than all the others. A time that is NaN is the earliest.
  /// Empty if all rows have one time.
  static RowSubset latest(int64_t total, int64_t count, absl::FunctionRef<double(int64_t)> time_of);

  RowSubset others() const;
  int64_t size() const { return before_.back(); }
  bool contains(int64_t row) const { return (words_[row / 64] >> row % 64 & 1) != 0; }
  /// Its rows in ascending order.
  int64_t operator[](int64_t index) const;
  /// All of its rows, or `most` of them spread evenly.
  std::vector<int64_t> sample(int64_t most) const;

 private:
  static constexpr int64_t kBlockWords = 16;

  std::vector<uint64_t> words_;
  int64_t total_;
  std::vector<int64_t> before_;  ///< How many of its rows come before each block of words.
};

/// `remark` follows the description of `whole`.
std::unique_ptr<Dataset> subset_of(std::shared_ptr<const Dataset> whole, RowSubset rows,
                                   std::string remark);

}  // namespace hotrow
