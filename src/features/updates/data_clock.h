#pragma once

#include <absl/functional/function_ref.h>
#include <cstdint>
#include <string>

namespace hotrow {

/// The values of some rows' --time_column as seconds, and the stretch of time that the rows cover.
class DataClock {
 public:
  DataClock() = default;
  /// `time_of` gives a row's value, or NaN. Without `has_format`, whole numbers that all look like
  /// 20240331 are taken for dates.
  DataClock(int64_t rows, absl::FunctionRef<double(int64_t)> time_of, bool has_format);

  /// Whether any row has a time.
  bool is_known() const { return first_ <= now_; }
  double seconds(double value) const;
  double first() const { return first_; }
  /// The latest time, leaving out stray ones that lie far beyond all the others.
  double now() const { return now_; }

 private:
  bool has_compact_dates_ = false;
  double first_ = 1, now_ = 0;
};

}  // namespace hotrow
