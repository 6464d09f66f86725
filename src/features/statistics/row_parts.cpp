#include "features/statistics/row_parts.h"

#include <algorithm>
#include <cmath>

#include "base/random.h"

namespace hotrow {

RowParts::RowParts(const Dataset& train) {
  constexpr int64_t kPeriods = 64;
  constexpr int64_t kSampledTimes = 4096;
  std::vector<double> times;
  scan_rows(train, kSampledTimes, [&](const Batch& batch, std::span<const int64_t> /*rows*/) {
    are_periods_ = !batch.times.empty();
    std::ranges::copy_if(batch.times, back_inserter(times),
                         [](double time) { return !std::isnan(time); });
  });
  std::ranges::sort(times);
  for (int64_t period = 1; period < kPeriods && !times.empty(); ++period)
    starts_.push_back(times[period * times.size() / kPeriods]);
  starts_.erase(std::ranges::unique(starts_).begin(), starts_.end());
}

int64_t RowParts::of(const Batch& batch, int64_t place, int64_t row) const {
  if (!are_periods_) return RandomKey{}.at(kStatisticFolds).at(row).below(kFolds);
  const double time = batch.times[place];
  // As in holding rows out, a missing time is the earliest.
  return std::isnan(time) ? 0 : std::ranges::upper_bound(starts_, time) - starts_.begin();
}

void scan_rows(const Dataset& data, int64_t most,
               absl::FunctionRef<void(const Batch&, std::span<const int64_t> rows)> visit) {
  constexpr int64_t kScannedRows = 1024;
  const int64_t count = std::min(most, data.rows());
  const auto start = [&](int64_t i) {
    return static_cast<int64_t>(__int128_t{i} * data.rows() / count);
  };
  std::vector<int64_t> rows;
  Batch batch;
  for (int64_t first = 0; first < count; first += kScannedRows) {
    rows.clear();
    for (int64_t i = first; i < std::min(first + kScannedRows, count); ++i) {
      const auto stretch = static_cast<uint32_t>(start(i + 1) - start(i));
      rows.push_back(start(i) + RandomKey{}.at(i).below(stretch));
    }
    data.read(rows, batch);
    visit(batch, rows);
  }
}

}  // namespace hotrow
