#pragma once

#include "inputs/table_inputs.h"

namespace hotrow {

/// A log that is parsed once and cut into periods of its --time_column. Those with no rows are left
/// out. All ranks make one together.
class PeriodLog {
 public:
  static constexpr int64_t kMostPeriods = 10'000;

  /// `data` must outlive it.
  PeriodLog(const DataOptions& data, double seconds, Job& job, Console& console);

  const Columns& columns() const { return columns_; }
  int64_t periods() const { return std::ssize(starts_); }
  /// On the data's clock.
  double start_of(int64_t period) const { return starts_[period]; }
  /// That of the period with this value of the column. NaN for none.
  double start_around(double value) const;
  /// As a date, unless the times are plain positions.
  std::string name_of(int64_t period) const;
  int64_t rows_of(int64_t period) const { return counts_[period]; }
  /// Those of the periods [first, end), in the order of the files.
  TableCache rows(int64_t first, int64_t end) const;

 private:
  const DataOptions& data_;
  double seconds_;
  Columns columns_;
  TableCache cache_;
  std::optional<ParsedTable> table_;
  DataClock clock_;
  double origin_ = 0;
  bool has_dates_ = false;
  std::vector<double> starts_;
  std::vector<int64_t> counts_;
};

}  // namespace hotrow
