#include "data/table/times.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/text.h"

namespace hotrow {
namespace {

constexpr std::array<TimeUnit, 6> kTimeUnits = {{{"s"},
                                                 {"ms", 1, 1e3},
                                                 {"us", 1, 1e6},
                                                 {"ns", 1, 1e9},
                                                 {"days", kSecondsPerDay},
                                                 {"spreadsheet", kSecondsPerDay, 1, 25569}}};

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](auto part) { return text.find(part) != text.npos; });
}

/// Takes it from the front of `text`, if it is there.
bool take(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

std::optional<double> take_digits(std::string_view& text, size_t least, size_t most) {
  const size_t count = std::min(text.find_first_not_of("0123456789"), text.size());
  if (count < least || count > most) return std::nullopt;
  double value = 0;
  std::from_chars(text.begin(), text.begin() + count, value);
  text.remove_prefix(count);
  return value;
}

std::optional<double> clock_seconds(std::string_view text, bool needs_seconds) {
  const double sign = take(text, "-") ? -1 : (take(text, "+"), 1);
  const auto hours = take_digits(text, 1, 9);
  const auto minutes = hours && take(text, ":") ? take_digits(text, 2, 2) : std::nullopt;
  if (!minutes || *minutes >= 60) return std::nullopt;
  double seconds = 0;
  if (needs_seconds || !text.empty()) {
    if (!take(text, ":") || text.size() < 2 || !absl::ascii_isdigit(text[0]) ||
        !absl::ascii_isdigit(text[1]) ||
        std::from_chars(text.begin(), text.end(), seconds, std::chars_format::fixed).ptr !=
            text.end() ||
        seconds >= 60)
      return std::nullopt;
  }
  return sign * (*hours * 3600 + *minutes * 60 + seconds);
}

}  // namespace

void TimeFormats::add_with_times_of_day(const std::string& date) {
  formats_.push_back(date);
  for (const char* time : {" %H:%M:%E*S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", "T%H:%M:%E*S",
                           ", %H:%M:%E*S", ", %H:%M", ", %I:%M:%S %p", ", %I:%M %p"}) {
    formats_.push_back(date + time);
    formats_.push_back(date + time + " %Ez");
  }
}

TimeFormats TimeFormats::plain() {
  static const TimeFormats all = [] {
    TimeFormats made;
    for (const char* date : {"%E4Y-%m-%d", "%E4Y/%m/%d", "%E4Y.%m.%d", "%d %b %E4Y", "%d-%b-%E4Y",
                             "%b %d, %E4Y", "%b %d %E4Y", "%d-%b-%y", "%d. %b %E4Y", "%E4Y-%b-%d",
                             "%a, %d %b %E4Y", "%a, %b %d, %E4Y"})
      made.add_with_times_of_day(date);
    // Web servers' logs, ctime() and Twitter, and ISO 8601 without its marks.
    made.formats_.insert(made.formats_.end(),
                         {"%d/%b/%E4Y:%H:%M:%S %Ez", "%a %b %d %H:%M:%S %E4Y",
                          "%a %b %d %H:%M:%S %Ez %E4Y", "%E4Y%m%dT%H%M%S", "%E4Y%m%dT%H%M%S%Ez"});
    return made;
  }();
  return all;
}

TimeFormats TimeFormats::ordered(DateOrders order) {
  TimeFormats made;
  for (const char* year : {"%E4Y", "%y"}) {
    for (const char mark : {'/', '.', '-'}) {
      // 1.12.10 is more often a version than a date.
      if (mark == '.' && year[1] == 'y') continue;
      if (order == kDayFirst) made.add_with_times_of_day(fmt::format("%d{0}%m{0}{1}", mark, year));
      if (order == kMonthFirst)
        made.add_with_times_of_day(fmt::format("%m{0}%d{0}{1}", mark, year));
      if (order == kYearFirst && year[1] == 'y')
        made.add_with_times_of_day(fmt::format("%y{0}%m{0}%d", mark));
    }
  }
  return made;
}

TimeFormats TimeFormats::given(const std::string& format) {
  // Abseil's %Y would take all the digits of 20240216, and it lacks Python's %f.
  const std::string own = absl::StrReplaceAll(
      format, {{"%%", "%%"}, {"%Y", "%E4Y"}, {"%S.%f", "%E*S"}, {"%S", "%E*S"}, {"%z", "%Ez"}});
  TimeFormats made;
  if (has_any(format, {"%H", "%I", "%T", "%R"})) {
    made.formats_ = {own};
  } else {
    made.add_with_times_of_day(own);
  }
  return made;
}

std::optional<double> TimeFormats::read(std::string_view text) {
  if (text.size() > 64 || std::ranges::none_of(text, absl::ascii_isdigit)) return std::nullopt;
  if (text.ends_with(" UTC") || text.ends_with(" GMT")) text.remove_suffix(4);
  text_ = text;
  for (auto format = formats_.begin(); format != formats_.end(); ++format) {
    absl::Time time;
    if (!absl::ParseTime(*format, text_, &time, nullptr)) continue;
    std::rotate(formats_.begin(), format, format + 1);
    return static_cast<double>(absl::ToUnixMicros(time)) / 1e6;
  }
  return std::nullopt;
}

std::optional<DateReader::Date> DateReader::read_ordered(std::string_view text) {
  std::optional<Date> date;
  unsigned fitting = kNoOrder;
  for (size_t i = 0; i < ordered_.size(); ++i) {
    const auto seconds = (orders_ >> i & 1) != 0 ? ordered_[i].read(text) : std::nullopt;
    if (!seconds) continue;
    fitting |= 1U << i;
    date = {*seconds, date && (date->is_ambiguous || date->seconds != *seconds)};
  }
  if (date) orders_ = static_cast<DateOrders>(fitting);
  return date;
}

const TimeUnit* time_unit_named(std::string_view name) {
  const auto* found = std::ranges::find(kTimeUnits, name, &TimeUnit::name);
  return found == kTimeUnits.end() ? nullptr : found;
}

void require_time_format(const std::string& format) {
  if (time_unit_named(format) != nullptr || has_any(format, {"%Y", "%y", "%F", "%D"})) return;
  throw OptionError(
      "--time_format has {}. Give a format of strptime's with a year, such as %d/%m/%Y or "
      "'%m/%d/%Y %H:%M', or the unit of numbers: s, ms, us, ns, days or spreadsheet.",
      quote(format));
}

std::optional<double> duration_seconds(std::string_view text, bool needs_seconds) {
  double total = 0;
  for (bool has_unit = false;; has_unit = true) {
    std::string_view rest = text;
    const double sign = take(rest, "-") ? -1 : 1;
    const auto count = take_digits(rest, 1, 9);
    const double unit = !count                                       ? 0
                        : take(rest, " year")                        ? 12 * kSecondsPerMonth
                        : take(rest, " month") || take(rest, " mon") ? kSecondsPerMonth
                        : take(rest, " day")                         ? kSecondsPerDay
                                                                     : 0;
    if (unit == 0) {
      if (has_unit && text.empty()) return total;
      const auto clock = clock_seconds(text, needs_seconds);
      return clock ? std::optional(total + *clock) : std::nullopt;
    }
    total += sign * *count * unit;
    for (const char* filler : {"s", ",", " "}) take(rest, filler);
    text = rest;
  }
}

std::string format_time(const char* format, double seconds) {
  return absl::FormatTime(format, absl::FromUnixMicros(std::llround(seconds * 1e6)),
                          absl::UTCTimeZone());
}

}  // namespace hotrow
