#include "features/updates/data_clock.h"

#include <absl/time/civil_time.h>
#include <algorithm>
#include <cmath>
#include <vector>
#include "data/row_subset.h"
#include "data/table/times.h"

namespace hotrow {

DataClock::DataClock(int64_t rows, absl::FunctionRef<double(int64_t)> time_of, bool has_format) {
  std::vector<double> sample;
  for (const int64_t row : RowSubset::all(rows).sample(1 << 16)) {
    if (const double value = time_of(row); std::isfinite(value)) sample.push_back(value);
  }
  if (sample.empty()) return;
  has_compact_dates_ = !has_format && std::ranges::all_of(sample, may_be_compact_date);
  std::ranges::sort(sample);
  first_ = seconds(sample[sample.size() / 100]);
  now_ = seconds(sample[sample.size() * 99 / 100]);
  const double margin = std::max<double>(now_ - first_, kSecondsPerDay);
  const double earliest = first_ - margin, latest = now_ + margin;
  for (int64_t row = 0; row < rows; ++row) {
    const double time = seconds(time_of(row));
    if (time >= earliest) first_ = std::min(first_, time);
    if (time <= latest) now_ = std::max(now_, time);
  }
}

double DataClock::seconds(double value) const {
  if (!has_compact_dates_ || !may_be_compact_date(value)) return value;
  const auto date = static_cast<int64_t>(value);
  const absl::CivilDay day(date / 10000, date / 100 % 100, date % 100);
  return static_cast<double>(day - absl::CivilDay()) * kSecondsPerDay;
}

}  // namespace hotrow
