#include "backtest/period_log.h"

#include <absl/time/time.h>
#include "base/text.h"
#include "data/table/times.h"
#include "inputs/host_parsing.h"

namespace hotrow {

PeriodLog::PeriodLog(const DataOptions& data, double seconds, Job& job, Console& console)
    : data_(data), seconds_(seconds) {
  TableInputs inputs = TableInputs::survey(data, nullptr, false, job, console).value();
  columns_ = inputs.columns();
  inputs.events().open_side_tables(columns_, {});
  cache_ = inputs.parse_training_files(job, console);
  clock_ = table_.emplace(cache_, columns_, inputs.events().data()).clock();
  has_dates_ = clock_.first() > kFirstUsualSecond / 10 && clock_.now() < kLastUsualSecond;
  // Days and weeks start at midnight, in UTC.
  const double unit = has_dates_ ? std::min<double>(seconds, kSecondsPerDay) : 1;
  origin_ = std::floor(clock_.first() / unit) * unit;

  std::map<double, int64_t> counts;
  int64_t undated = 0;
  for (int64_t row = 0; row < table_->rows(); ++row) {
    const double start = start_around(table_->time_of(row));
    ++(std::isfinite(start) ? counts[start] : undated);
    if (std::ssize(counts) <= kMostPeriods) continue;
    throw OptionError("--every cuts the log into more than {} periods. Give a longer one.",
                      format_count(kMostPeriods));
  }
  for (const auto& [start, count] : counts) {
    starts_.push_back(start);
    counts_.push_back(count);
  }
  if (undated > 0)
    console.say("Note: {} rows have no {}, so they are left out.", format_count(undated),
                quote(columns_.time));
}

double PeriodLog::start_around(double value) const {
  return origin_ + seconds_ * std::floor((clock_.seconds(value) - origin_) / seconds_);
}

std::string PeriodLog::name_of(int64_t period) const {
  if (!has_dates_) return fmt::format("{:.15g}", starts_[period]);
  return absl::FormatTime(
      std::fmod(seconds_, kSecondsPerDay) == 0 ? "%Y-%m-%d" : "%Y-%m-%d %H:%M:%S",
      absl::FromUnixSeconds(own_id(starts_[period])), absl::UTCTimeZone());
}

TableCache PeriodLog::rows(int64_t first, int64_t end) const {
  const auto is_in = [&](double time) {
    const double start = start_around(time);
    return start >= starts_[first] && start <= starts_[end - 1];
  };
  const std::string name =
      first + 1 == end ? name_of(first) : name_of(first) + " to " + name_of(end - 1);
  return table_->part(cache_, is_in, fmt::format("{}, {}", table_->describe(), name),
                      cache_directory(data_));
}

}  // namespace hotrow
