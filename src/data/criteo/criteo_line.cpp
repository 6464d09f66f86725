#include "data/criteo/criteo_line.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <map>

#include "base/text.h"

namespace hotrow {
namespace {

constexpr int kFirstIdColumn = 1 + kCriteoDense;

/// Checks and converts eight hex digits at once, each in a byte of one word. Negative if they are
/// not that: GCC passes an optional through memory.
[[gnu::always_inline]] inline int64_t parse_eight_digits(const char* digits) {
  constexpr uint64_t kEach = 0x0101010101010101;
  uint64_t word = 0;
  std::memcpy(&word, digits, sizeof word);
  const auto between = [](uint64_t bytes, uint64_t low, uint64_t high) {
    return (bytes + kEach * (0x80 - low)) & ~(bytes + kEach * (0x7f - high));
  };
  const uint64_t is_hex = between(word, '0', '9') | between(word | kEach * 0x20, 'a', 'f');
  if ((is_hex & ~word & kEach * 0x80) != kEach * 0x80) return -1;
  uint64_t id = __builtin_bswap64((word & kEach * 0x0f) + (word >> 6 & kEach) * 9);
  id = (id | id >> 4) & 0x00ff00ff00ff00ff;
  id = (id | id >> 8) & 0x0000ffff0000ffff;
  return static_cast<uint32_t>(id | id >> 16);
}

/// Reads a line as Criteo wrote it, in one pass: all fields, plain counts, ids of full length.
/// Returns false for any other line, good or bad.
bool parse_clean_line(std::string_view line, const LineFormat& format, CriteoRecord& record) {
  const char separator = format.separator;
  const char* at = line.data();
  const char* const end = at + line.size();
  record.label = 0;
  if (format.has_label) {
    if (line.size() < 2 || (at[0] != '0' && at[0] != '1') || at[1] != separator) return false;
    record.label = at[0] - '0';
    at += 2;
  }
  for (float& value : record.dense) {
    // A sign, eight digits, ".0" and the separator. The ids' separators alone take more.
    if (end - at < 12) return false;
    const bool is_negative = *at == '-';
    const char* const digits = at += is_negative;
    int32_t count = 0;
    for (; *at >= '0' && *at <= '9' && at - digits < 8; ++at) count = count * 10 + (*at - '0');
    if (at == digits && (is_negative || *at != separator)) return false;
    if (at[0] == '.' && at[1] == '0') at += 2;
    if (*at++ != separator) return false;
    value = transform_criteo_count(is_negative ? -count : count);
  }
  uint32_t has_id = 0;
  for (int feature = 0; feature < kCriteoSparse; ++feature) {
    if (feature > 0) {
      if (at == end || *at != separator) return false;
      ++at;
    }
    record.ids[feature] = 0;
    if (end - at < kCriteoIdDigits || *at == separator) continue;
    const int64_t id = parse_eight_digits(at);
    if (id < 0) return false;
    record.ids[feature] = id;
    has_id |= 1U << feature;
    at += kCriteoIdDigits;
  }
  record.has_id = has_id;
  return at == end;
}

bool is_any_of(std::string_view field, std::initializer_list<const char*> words) {
  return std::ranges::any_of(words, [&](const char* word) {
    return absl::EqualsIgnoreCase({field.data(), field.size()}, word);
  });
}

bool stands_for_nothing(std::string_view field) {
  return field.empty() ||
         is_any_of(field, {"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n"});
}

/// A whole number, perhaps written as a float: "260.0", "260,00", "1e+05".
std::optional<double> parse_count(std::string_view field) {
  // "1.000" is a thousand in much of the world.
  if (field.ends_with(".000")) return std::nullopt;
  if (field.ends_with(",0") || field.ends_with(",00")) field = field.substr(0, field.rfind(','));
  if (field.starts_with('+') && !field.starts_with("+-")) field.remove_prefix(1);
  double value = 0;
  const auto [stop, error] = std::from_chars(field.data(), field.data() + field.size(), value);
  if (error != std::errc{} || stop != field.data() + field.size()) return std::nullopt;
  if (std::abs(value) <= 0x1p63 && value == std::trunc(value)) return value;
  return std::nullopt;
}

std::optional<uint32_t> parse_id(std::string_view field) {
  uint32_t id = 0;
  const auto [stop, error] = std::from_chars(field.data(), field.data() + field.size(), id, 16);
  if (error != std::errc{} || stop != field.data() + field.size()) return std::nullopt;
  return field.size() <= kCriteoIdDigits ? std::optional(id) : std::nullopt;
}

// Each of these stores a field in `record`, or says what is wrong with it.

std::string_view read_label(std::string_view field, bool is_needed, CriteoRecord& record) {
  const auto value = parse_count(field);
  record.label = value == 1 || is_any_of(field, {"true", "yes"});
  if (record.label == 1 || value == 0 || is_any_of(field, {"false", "no"})) return "";
  if (!is_needed && (value || field == "?" || stands_for_nothing(field))) return "";
  return "is not 0 or 1. Correct the label, or remove the line.";
}

std::string_view read_count(std::string_view field, int feature, CriteoRecord& record) {
  const auto count = parse_count(field);
  record.dense[feature] = criteo_dense_transform(count.value_or(0));
  if (count || stands_for_nothing(field)) return "";
  return "is not a plain whole number up to 2^63. Write the raw count as in 1260 or 1260.0, and "
         "leave the field empty where it is missing.";
}

std::string_view read_id(std::string_view field, int feature, CriteoRecord& record) {
  if (const auto id = parse_id(field)) {
    record.ids[feature] = *id;
    record.has_id |= 1U << feature;
    return "";
  }
  if (stands_for_nothing(field)) return "";
  if (field.find("E+") != field.npos || field.find("e+") != field.npos) {
    return "is an id that a spreadsheet has turned into a number. Its digits are lost: go back to "
           "the original file.";
  }
  return "is not an id of 1 to 8 hex digits. Correct it, or leave the field empty where the id is "
         "missing.";
}

constexpr std::string_view kLineLayout =
    "Criteo text has a label, 13 integers and 26 hex ids, with tabs or commas between";

/// What is wrong with the number of fields, as far as that shows before they are read.
std::string width_fault(std::string_view line, const LineFields& fields, const LineFormat& format) {
  const int count = std::ssize(fields);
  if (count == 1) {
    if (std::ranges::count(line, ' ') >= kCriteoDense) {
      return fmt::format(
          "the fields of {} are separated by spaces, which hide the empty ones. Save the file with "
          "tabs.",
          quote(line));
    }
    return fmt::format(
        "{} is not a row. {}. Remove the line, or check that this is the right file.", quote(line),
        kLineLayout);
  }
  if (count > format.fields() || (count < format.fields() && !format.columns.empty())) {
    return fmt::format("the line has {} fields in place of {}: {}. Correct or remove it.", count,
                       format.fields(), quote(line));
  }
  // Stripping trailing tabs moves no id into the last count's place.
  const int last_count = kCriteoDense - !format.has_label;
  if (count < format.fields() && count > last_count && is_full_criteo_id(fields[last_count])) {
    return fmt::format(
        "the line has {} fields and column int_12 has the id {}, so a field before it is missing. "
        "{}. Restore the field, or remove the line.",
        count, quote(fields[last_count]), kLineLayout);
  }
  return "";
}

/// Reads a line in any accepted form. Returns what is wrong with it, or nothing.
std::string parse_any_line(std::string_view line, const LineFormat& format, CriteoRecord& record,
                           LineShape& shape) {
  if (std::ssize(line) > kLongestCriteoLine) {
    return fmt::format(
        "the line, which starts {}, is longer than the limit of {} bytes. {}. Check that this is "
        "the right file.",
        quote(line.substr(0, 20)), kLongestCriteoLine, kLineLayout);
  }
  if (line.find('\r') != line.npos) {
    return "the line has a carriage return inside it. End all lines alike: tr '\\r' '\\n' does "
           "that.";
  }
  const LineFields fields = split_criteo_line(line, format.separator);
  if (std::string fault = width_fault(line, fields, format); !fault.empty()) return fault;

  record = {};
  shape = {.absent_fields = format.fields() - static_cast<int>(fields.size())};
  for (int place = 0; place < std::ssize(fields); ++place) {
    const std::string_view field = fields[place];
    const int column = format.columns.empty() ? place + !format.has_label : format.columns[place];
    shape.last_digits = 0;
    std::string_view fault;
    if (column == LineFormat::kEmpty && !field.empty()) {
      return fmt::format("field {} has {}, after the last column. Correct or remove the line.",
                         place + 1, quote(field));
    }
    if (column == 0) {
      fault = read_label(field, format.needs_label, record);
    } else if (column >= kFirstIdColumn) {
      fault = read_id(field, column - kFirstIdColumn, record);
      if (record.has_id >> (column - kFirstIdColumn) & 1) shape.last_digits = field.size();
      shape.short_ids += shape.last_digits > 0 && shape.last_digits < kCriteoIdDigits;
    } else if (column > 0) {
      fault = read_count(field, column - 1, record);
    }
    if (fault.empty()) continue;
    if (criteo_column_named(field) && column < kFirstIdColumn) {
      return "a header comes after the first row. Remove it, or give the files separately.";
    }
    return fmt::format("column {}: {} {}", criteo_column_name(column), quote(field), fault);
  }
  // Stripping trailing tabs leaves an id last.
  if (shape.absent_fields == 0 || shape.last_digits > 0) return "";
  return fmt::format(
      "the line has only {} fields: {}. {}. Restore what is lost, or remove the line.",
      fields.size(), quote(line), kLineLayout);
}

std::string_view without_padding(std::string_view field) {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  for (size_t before = 0; before != field.size();) {
    before = field.size();
    if (field.starts_with(' ') || field.starts_with('\t')) field.remove_prefix(1);
    if (field.ends_with(' ') || field.ends_with('\t')) field.remove_suffix(1);
    if (field.starts_with(kNoBreakSpace)) field.remove_prefix(kNoBreakSpace.size());
    if (field.ends_with(kNoBreakSpace)) field.remove_suffix(kNoBreakSpace.size());
  }
  return field;
}

}  // namespace

std::optional<LineShape> parse_criteo_line(std::string_view line, const LineFormat& format,
                                           CriteoRecord& record) {
  if (format.columns.empty() && parse_clean_line(line, format, record)) [[likely]] {
    return LineShape{.last_digits = record.has_id >> (kCriteoSparse - 1) ? kCriteoIdDigits : 0};
  }
  LineShape shape;
  if (parse_any_line(line, format, record, shape).empty()) return shape;
  return std::nullopt;
}

std::string explain_criteo_line(std::string_view line, const LineFormat& format) {
  CriteoRecord record{};
  LineShape shape;
  return parse_any_line(line, format, record, shape);
}

LineFields split_criteo_line(std::string_view line, char separator) {
  LineFields fields;
  for (size_t begin = 0, end = 0; begin <= line.size(); begin = ++end) {
    for (bool in_quotes = false; end < line.size() && (in_quotes || line[end] != separator);
         ++end) {
      in_quotes ^= line[end] == '"';
    }
    std::string_view field = without_padding(line.substr(begin, end - begin));
    if (field.size() >= 2 && field.starts_with('"') && field.ends_with('"')) {
      field = without_padding(field.substr(1, field.size() - 2));
    }
    fields.push_back(field);
  }
  return fields;
}

std::string_view take_line(std::string_view& text) {
  std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  while (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

bool is_blank_line(std::string_view line, char separator) {
  return std::ssize(line) <= kLongestCriteoLine && std::ranges::all_of(line, [&](char c) {
           return c == separator || c == ' ' || c == '\t' || c == '"';
         });
}

bool is_full_criteo_id(std::string_view field) {
  return field.size() == kCriteoIdDigits && parse_eight_digits(&field.front()) >= 0;
}

float transform_criteo_count(int32_t count) {
  constexpr int32_t kLeast = -4;
  static const auto kSmall = [] {
    std::array<float, 4096> values{};
    for (int i = 0; i < std::ssize(values); ++i) values[i] = criteo_dense_transform(i + kLeast);
    return values;
  }();
  const auto place = static_cast<uint32_t>(count - kLeast);
  return place < kSmall.size() ? kSmall[place] : criteo_dense_transform(count);
}

std::optional<int64_t> parse_criteo_id(std::string_view field) {
  if (const auto id = parse_id(field)) return *id;
  return stands_for_nothing(field) ? std::optional(kMissingId) : std::nullopt;
}

const std::string& criteo_column_name(int column) {
  const Schema& schema = criteo_schema();
  if (column == 0) return schema.labels[0];
  return column < kFirstIdColumn ? schema.dense[column - 1]
                                 : schema.sparse[column - kFirstIdColumn];
}

std::optional<int> criteo_column_named(std::string_view name) {
  static const auto kColumns = [] {
    std::map<std::string, int> columns;
    for (int i = 0; i < kCriteoFields; ++i) columns[criteo_column_name(i)] = i;
    for (int i = 1; i <= kCriteoDense; ++i) columns[fmt::format("i{}", i)] = i;
    for (int i = 1; i <= kCriteoSparse; ++i) columns[fmt::format("c{}", i)] = kCriteoDense + i;
    return columns;
  }();
  std::string plain = absl::AsciiStrToLower(std::string(name));
  std::ranges::replace(plain, ' ', '_');
  const auto found = kColumns.find(plain);
  return found == kColumns.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace hotrow
