#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

namespace hotrow {

/// How many ids the bags of one feature have, over all rows of a data set. It decides how much room
/// a batch gets.
struct BagLengths {
  /// Of bags that all have this length.
  BagLengths(int64_t length = 0) : mean(length), densest_mean(length), longest(length) {}

  bool varies() const { return mean < longest; }
  /// The most ids that this many different rows can have.
  int64_t most(int64_t rows) const {
    return std::min(rows * longest, rows * static_cast<int64_t>(std::ceil(mean)) + excess);
  }
  /// The ids that this many rows seldom exceed, whether they are shuffled or in order.
  int64_t planned(int64_t rows) const {
    return std::min(most(rows), static_cast<int64_t>(std::ceil(rows * densest_mean)) + longest);
  }
  /// Makes it hold for the rows of another data set too.
  void cover(const BagLengths& other) {
    mean = std::max(mean, other.mean);
    densest_mean = std::max(densest_mean, other.densest_mean);
    longest = std::max(longest, other.longest);
    excess = std::max(excess, other.excess);
  }

  double mean;
  double densest_mean;  ///< Of the stretch of consecutive rows that has the most ids.
  int64_t longest;
  int64_t excess = 0;  ///< The ids that would go if every bag were cut at the mean, rounded up.
};

/// Measures the bags of one feature, row after row.
class BagMeter {
 public:
  void add(int64_t length) {
    if (length >= std::ssize(rows_by_length_)) rows_by_length_.resize(length + 1);
    ++rows_by_length_[length];
    ids_ += length;
    if (rows_++ % kStretchRows == 0) stretch_ids_ = 0;
    stretch_ids_ += length;
    most_stretch_ids_ = std::max(most_stretch_ids_, stretch_ids_);
  }

  BagLengths lengths() const {
    if (rows_ == 0) return {};
    BagLengths lengths(std::ssize(rows_by_length_) - 1);
    lengths.mean = 1.0 * ids_ / rows_;
    lengths.densest_mean = 1.0 * most_stretch_ids_ / std::min(rows_, kStretchRows);
    const auto cut = static_cast<int64_t>(std::ceil(lengths.mean));
    for (int64_t length = cut; length <= lengths.longest; ++length)
      lengths.excess += (length - cut) * rows_by_length_[length];
    return lengths;
  }

 private:
  /// About a batch.
  static constexpr int64_t kStretchRows = 1024;

  std::vector<int64_t> rows_by_length_;
  int64_t rows_ = 0;
  int64_t ids_ = 0;
  int64_t stretch_ids_ = 0;
  int64_t most_stretch_ids_ = 0;
};

}  // namespace hotrow
