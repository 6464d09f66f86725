#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include "data/batch.h"
#include "data/table/cell.h"

// How a number or a time becomes a dense value and a bag of ids. This is part of the model format.
// A missing one is NaN: its dense value is 0, and each id of its bag is kMissingId.

namespace hotrow {

struct NumberTransform {
  static constexpr int64_t kMostBuckets = 256;

  double least = 0, most = 0;  ///< Of the training data.
  double center = 0, scale = 1;
  /// Ascending. A value's bucket is the number of edges that are at most it.
  std::vector<double> edges;
  /// A value's bag has one id for each: its bucket, shifted right by this many bits. The coarse
  /// ones let neighbouring buckets share what they learn.
  std::vector<int64_t> shifts;

  /// Values that are missing or infinite are passed over.
  static NumberTransform fit(std::vector<double> values);
  /// This one, widened for later values if many of them lie beyond its range. Those get buckets of
  /// their own, but not a clock's: the next rows will lie beyond them again, in the last bucket.
  NumberTransform following(std::vector<double> values, bool is_clock) const;
  /// The id that `other` has for the values of one of this one's buckets. Any other id stays.
  int64_t id_in(const NumberTransform& other, int64_t id) const;
  /// Those of all buckets, at every level.
  std::vector<int64_t> bucket_ids() const;
  static bool is_bucket_id(int64_t id) {
    return id >= kFirstDerivedId && id < kFirstDerivedId + kDerivedIds / 2;
  }

  /// Nearly linear around the centre, and logarithmic in the tails.
  float dense(double value) const {
    return static_cast<float>(std::asinh((std::clamp(value, least, most) - center) / scale));
  }
  int64_t bucket(double value) const {
    return std::ranges::upper_bound(edges, value) - edges.begin();
  }
  int64_t bucket_id(int64_t bucket, size_t level) const {
    return kFirstDerivedId + static_cast<int64_t>(level) * kMostBuckets + (bucket >> shifts[level]);
  }
  bool varies() const { return least < most; }
  bool is_valid() const {
    const auto is_shift = [](int64_t shift) { return shift >= 0 && shift <= 8; };
    return least <= most && scale > 0 && std::isfinite(dense(least)) &&
           std::isfinite(dense(most)) && std::ssize(edges) < kMostBuckets &&
           std::ranges::is_sorted(edges) && shifts.size() <= 9 &&
           std::ranges::all_of(shifts, is_shift);
  }
  bool operator==(const NumberTransform&) const = default;
};

/// A time's bag has its buckets, then these: the hour of the day and the day of the week, in UTC.
inline std::array<int64_t, 2> calendar_ids(double seconds) {
  constexpr int64_t kFirstHour = kFirstDerivedId + kDerivedIds / 2;
  constexpr int64_t kHoursPerWeek = 168;
  const int64_t hour =
      (own_id(std::floor(seconds / 3600)) % kHoursPerWeek + kHoursPerWeek) % kHoursPerWeek;
  return {kFirstHour + hour % 24, kFirstHour + 24 + hour / 24};
}

}  // namespace hotrow
