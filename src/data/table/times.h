#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/table/spelling.h"

// Times that are not written as ISO 8601. All become seconds since 1970, in UTC.

namespace hotrow {

/// Reads dates by trying formats, starting with the one that fitted last.
class TimeFormats {
 public:
  /// The spellings that can be read in only one way, such as 16 Feb 2024.
  static TimeFormats plain();
  /// Dates of three numbers in this one order.
  static TimeFormats ordered(DateOrders order);
  /// One of strptime's. A time of day may follow a format that has none.
  static TimeFormats given(const std::string& format);

  std::optional<double> read(std::string_view text);

 private:
  void add_with_times_of_day(const std::string& date);

  std::vector<std::string> formats_;
  std::string text_;
};

/// Reads the dates of one column, and narrows down their order as it goes.
class DateReader {
 public:
  struct Date {
    double seconds = 0;
    bool is_ambiguous = false;
  };

  explicit DateReader(DateOrders orders = kAnyOrder) : orders_(orders) {}

  /// A date that needs no order.
  std::optional<double> read_plain(std::string_view text) { return plain_.read(text); }
  /// Empty if it is a date in none of the orders that are left.
  std::optional<Date> read_ordered(std::string_view text);
  DateOrders orders() const { return orders_; }
  bool is_settled() const { return std::has_single_bit(unsigned{orders_}); }

 private:
  DateOrders orders_;
  TimeFormats plain_ = TimeFormats::plain();
  std::array<TimeFormats, 3> ordered_ = {TimeFormats::ordered(kDayFirst),
                                         TimeFormats::ordered(kMonthFirst),
                                         TimeFormats::ordered(kYearFirst)};
};

/// A time that is a number n is (n - origin) * seconds / ticks.
struct TimeUnit {
  const char* name;
  double seconds = 1, ticks = 1, origin = 0;

  bool counts_days() const { return seconds > 1; }
  /// A fraction of a day is inexact, and is rounded to the millisecond so that 09:00 is not 08:59.
  double to_seconds(double count) const {
    const double time = (count - origin) * seconds / ticks;
    return counts_days() ? std::nearbyint(time * 1000) / 1000 : time;
  }
};
/// The unit that a --time_format names, or null.
const TimeUnit* time_unit_named(std::string_view name);
/// Throws an OptionError unless it is a unit's name or a format with a year.
void require_time_format(const std::string& format);

/// Epoch times of these years, 1990 to 2065, show their unit by their size.
constexpr double kFirstUsualSecond = 6e8, kLastUsualSecond = 3e9;
/// An epoch time beyond this is not in seconds. The second rules reach the year 9999.
constexpr double most_seconds(ValueRules rules) {
  return rules == ValueRules::kFirst ? 1e11 : 3e11;
}

/// A number of seconds, or of thousandths, millionths or billionths of them. Its size shows which,
/// and where that gives an unusual year, a finer unit of the training data's holds.
inline double epoch_seconds(double count, double ticks_per_second, ValueRules rules) {
  double seconds = count;
  for (int step = 0; step < 3 && std::abs(seconds) > most_seconds(rules); ++step) seconds /= 1000;
  const bool is_usual = seconds >= kFirstUsualSecond && seconds <= kLastUsualSecond;
  return is_usual || ticks_per_second == 1 ? seconds : count / ticks_per_second;
}

/// The days that a spreadsheet counts for a date from 1927 to 2173.
inline bool may_be_date_serial(double number) {
  return number >= 1e4 && number < 1e5;
}

/// Such as 20240331.
inline bool may_be_compact_date(double number) {
  if (!(number > 1900e4 && number < 2200e4) || number != std::trunc(number)) return false;
  const auto digits = static_cast<int>(number);
  return digits / 100 % 100 >= 1 && digits / 100 % 100 <= 12 && digits % 100 >= 1 &&
         digits % 100 <= 31;
}

/// The seconds of a time of day or a duration: 12:34:56.5, "2 days 03:00:00", "1 year 2 months".
/// A month has 30 days, and a year 12 months.
std::optional<double> duration_seconds(std::string_view text, bool needs_seconds);
constexpr double kSecondsPerDay = 86400, kSecondsPerMonth = 30 * kSecondsPerDay;

/// In UTC, by one of strftime's formats.
std::string format_time(const char* format, double seconds);

}  // namespace hotrow
