#include "data/criteo_line.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <vector>

#include "base/text.h"

namespace hotrow {
namespace {

constexpr int kFirstIdField = 1 + kCriteoDense;

std::string_view without_padding(std::string_view field) {
  while (field.starts_with(' ')) field.remove_prefix(1);
  while (field.ends_with(' ')) field.remove_suffix(1);
  return field;
}

/// A whole number, perhaps written as a float: "260.0", "1e+05". An empty field is 0.
std::optional<double> parse_count(std::string_view field) {
  double value = 0;
  if (field.empty()) return value;
  const auto [stop, error] = std::from_chars(field.data(), field.data() + field.size(), value);
  if (error != std::errc{} || stop != field.data() + field.size()) return std::nullopt;
  const bool whole = std::abs(value) <= 0x1p63 && value == std::trunc(value);
  // "1.000" is a thousand in much of the world.
  if (!whole || field.ends_with(".000")) return std::nullopt;
  return value;
}

std::optional<uint32_t> parse_label(std::string_view field) {
  const auto value = parse_count(field);
  if (field.empty() || (value != 0 && value != 1)) return std::nullopt;
  return *value;
}

constexpr uint8_t kNotHex = 16;
constexpr auto kHexValues = [] {
  std::array<uint8_t, 256> values{};
  values.fill(kNotHex);
  for (int i = 0; i < 10; ++i) values['0' + i] = i;
  for (int i = 0; i < 6; ++i) values['a' + i] = values['A' + i] = 10 + i;
  return values;
}();

inline std::optional<uint32_t> parse_id(std::string_view field) {
  if (field.size() > kCriteoIdDigits) return std::nullopt;
  uint32_t id = 0;
  uint32_t seen = 0;
  for (const unsigned char digit : field) {
    id = id << 4 | kHexValues[digit];
    seen |= kHexValues[digit];
  }
  if (seen >= kNotHex) return std::nullopt;
  return id;
}

/// Hands out a line's fields from left to right.
class FieldCursor {
 public:
  explicit FieldCursor(std::string_view line) : line_(line) {}

  bool done() const { return at_ > line_.size(); }

  std::string_view next() {
    const size_t begin = at_;
    while (at_ < line_.size() && line_[at_] != '\t') ++at_;
    return without_padding({line_.data() + begin, at_++ - begin});
  }

  /// Takes the next field if it is a few digits or none, as nearly all counts are, in one pass.
  /// Returns -1 otherwise.
  int32_t next_if_plain_count() {
    const size_t limit = std::min(at_ + kCriteoIdDigits, line_.size());
    int32_t count = 0;
    for (size_t at = at_; at < limit; ++at) {
      if (line_[at] == '\t') {
        at_ = at + 1;
        return count;
      }
      if (line_[at] < '0' || line_[at] > '9') break;
      count = count * 10 + (line_[at] - '0');
    }
    return -1;
  }

  /// Takes the next field if it is an id of full length, as nearly all are, without a search.
  std::optional<uint32_t> next_if_full_id() {
    const size_t end = at_ + kCriteoIdDigits;
    if (end >= line_.size() || line_[end] != '\t') return std::nullopt;
    const auto id = parse_id({line_.data() + at_, kCriteoIdDigits});
    if (id) at_ = end + 1;
    return id;
  }

 private:
  std::string_view line_;
  size_t at_ = 0;
};

/// Most counts are small, and a logarithm costs more than parsing one.
float transform_count(int32_t count) {
  static const auto kSmall = [] {
    std::array<float, 1024> values{};
    for (size_t i = 0; i < values.size(); ++i) values[i] = criteo_dense_transform(i);
    return values;
  }();
  return count < std::ssize(kSmall) ? kSmall[count] : criteo_dense_transform(count);
}

bool looks_like_id(std::string_view field) {
  return field.size() == kCriteoIdDigits && parse_id(field);
}

std::vector<std::string_view> split_fields(std::string_view line) {
  std::vector<std::string_view> fields;
  for (FieldCursor cursor(line); !cursor.done();) fields.push_back(cursor.next());
  return fields;
}

/// Whether `text` is either usual name of this column, in any case.
bool names_column(std::string_view text, int field) {
  const std::string name = absl::AsciiStrToLower(std::string(text));
  if (name == criteo_column_name(field)) return true;
  return field > 0 && name == (field < kFirstIdField ? fmt::format("i{}", field)
                                                     : fmt::format("c{}", field - kCriteoDense));
}

/// The position of the first field that is not its column's name.
int first_misnamed(const std::vector<std::string_view>& fields) {
  int field = 0;
  while (field < std::min<int>(std::ssize(fields), kCriteoFields) &&
         names_column(fields[field], field)) {
    ++field;
  }
  return field;
}

bool has_column_names(const std::vector<std::string_view>& fields) {
  return std::ranges::any_of(
      fields, [](std::string_view text) { return names_column(text, 0) || names_column(text, 1); });
}

constexpr std::string_view kLineLayout =
    "Criteo text has 40 fields with tabs between: a label, 13 integers and 26 hex ids";

std::string explain_untabbed(std::string_view line) {
  constexpr std::array<std::pair<char, std::string_view>, 4> kSeparators = {
      {{',', "commas"}, {';', "semicolons"}, {'|', "bars"}, {' ', "spaces"}}};
  for (const auto& [separator, name] : kSeparators) {
    if (std::ranges::count(line, separator) >= kCriteoDense) {
      return fmt::format("the fields of {} are separated by {}. {}. Save the file with tabs.",
                         quote(line), name, kLineLayout);
    }
  }
  return fmt::format("{} has no tabs. {}. Remove the line, or check that this is the right file.",
                     quote(line), kLineLayout);
}

std::string explain_header(const std::vector<std::string_view>& fields) {
  const int field = first_misnamed(fields);
  if (field == kCriteoFields) return "the header comes again. Remove it, or give the files apart.";
  return fmt::format(
      "the header has {} where column {} belongs. Columns are read by position: put them in the "
      "order label, int_0 to int_12 (I1 to I13), cat_0 to cat_25 (C1 to C26). If they already "
      "are, remove the header.",
      field < std::ssize(fields) ? quote(fields[field]) : "nothing", criteo_column_name(field));
}

/// What is wrong with a field, or nothing.
std::string_view field_fault(int field, std::string_view text) {
  if (text.starts_with('"')) return "is in quotes. Save the file without quoting.";
  if (field == 0) {
    return parse_label(text) ? "" : "is not 0 or 1. Correct the label, or remove the line.";
  }
  if (field < kFirstIdField) {
    return parse_count(text)
               ? ""
               : "is not a plain whole number up to 2^63. Write the raw count as in 260 or "
                 "260.0, and leave the field empty where it is missing.";
  }
  if (parse_id(text)) return "";
  if (text.find("E+") != text.npos || text.find("e+") != text.npos) {
    return "is an id that a spreadsheet has turned into a number. Its digits are lost: go back to "
           "the original file.";
  }
  return "is not an id of 1 to 8 hex digits. Correct it, or leave the field empty where the id is "
         "missing.";
}

}  // namespace

std::optional<LineShape> parse_criteo_line(std::string_view line, CriteoRecord& record) {
  if (std::ssize(line) > kLongestCriteoLine) return std::nullopt;
  FieldCursor cursor(line);
  const auto label = parse_label(cursor.next());
  if (!label) return std::nullopt;
  record.label = *label;

  std::string_view last_count;  // Left empty where it is too short to be an id.
  for (float& value : record.dense) {
    last_count = {};
    if (const int32_t plain = cursor.next_if_plain_count(); plain >= 0) {
      value = transform_count(plain);
      continue;
    }
    if (cursor.done()) return std::nullopt;
    last_count = cursor.next();
    const auto count = parse_count(last_count);
    if (!count) return std::nullopt;
    value = criteo_dense_transform(*count);
  }

  LineShape shape;
  uint32_t has_id = 0;
  int feature = 0;
  for (; feature < kCriteoSparse && !cursor.done(); ++feature) {
    auto id = cursor.next_if_full_id();
    shape.last_digits = kCriteoIdDigits;
    if (!id) {
      const std::string_view field = cursor.next();
      id = parse_id(field);
      if (!id) return std::nullopt;
      shape.last_digits = field.size();
      shape.short_ids += !field.empty() && field.size() < kCriteoIdDigits;
    }
    record.ids[feature] = *id;
    has_id |= uint32_t{shape.last_digits > 0} << feature;
  }
  record.has_id = has_id;
  shape.fields = kFirstIdField + feature;

  if (!cursor.done()) return std::nullopt;
  // Stripping trailing tabs leaves an id last, and moves no id into the last count's place.
  if (shape.fields < kCriteoFields && (shape.last_digits == 0 || looks_like_id(last_count))) {
    return std::nullopt;
  }
  return shape;
}

std::string explain_criteo_line(std::string_view line) {
  if (line.find('\r') != line.npos) {
    return "the line has a carriage return inside it. End lines with LF or CRLF: tr '\\r' '\\n' "
           "does that.";
  }
  if (std::ssize(line) > kLongestCriteoLine) {
    return fmt::format(
        "the line, which starts {}, is longer than the limit of {} bytes. {}. Check that this is "
        "the right file.",
        quote(line.substr(0, 20)), kLongestCriteoLine, kLineLayout);
  }
  const auto fields = split_fields(line);
  const int count = std::ssize(fields);
  if (count == 1) return explain_untabbed(line);
  if (count == kCriteoFields + 1 && fields.back().empty()) {
    return fmt::format("the line has {} fields, the last empty. {}. Remove the extra tab.", count,
                       kLineLayout);
  }
  if (count > kCriteoFields) {
    return fmt::format("the line has {} fields, with {} after column cat_25. {}. Remove the rest.",
                       count, quote(fields[kCriteoFields]), kLineLayout);
  }
  if (has_column_names(fields)) return explain_header(fields);
  if (count < kCriteoFields && count > kCriteoDense && looks_like_id(fields[kCriteoDense])) {
    return fmt::format(
        "the line has {} fields and column int_12 has the id {}, so the label or an integer is "
        "missing. {}. Restore the field; Kaggle's test.txt has no labels and cannot be used.",
        count, quote(fields[kCriteoDense]), kLineLayout);
  }
  for (int field = 0; field < count; ++field) {
    const std::string_view fault = field_fault(field, fields[field]);
    if (fault.empty()) continue;
    return fmt::format("column {}: {} {}", criteo_column_name(field), quote(fields[field]), fault);
  }
  return fmt::format(
      "the line has only {} fields: {}. {}. Restore what is lost, or remove the line.", count,
      quote(line), kLineLayout);
}

bool is_criteo_header(std::string_view line) {
  if (std::ssize(line) > kLongestCriteoLine) return false;
  const auto fields = split_fields(line);
  return fields.size() == kCriteoFields && first_misnamed(fields) == kCriteoFields;
}

const std::string& criteo_column_name(int field) {
  const Schema& schema = criteo_schema();
  if (field == 0) return schema.labels[0];
  return field < kFirstIdField ? schema.dense[field - 1] : schema.sparse[field - kFirstIdField];
}

}  // namespace hotrow
