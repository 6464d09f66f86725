#include "data/criteo/criteo_text_start.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <bitset>

#include "base/text.h"
#include "data/criteo/criteo_text.h"

namespace hotrow {
namespace {

constexpr int kSampleLines = 200;
constexpr size_t kMostTitleLines = 10;

/// The first lines that are neither blank nor over the limit.
std::vector<std::string_view> sample_lines(std::string_view text, char separator) {
  std::vector<std::string_view> lines;
  while (!text.empty() && lines.size() < kSampleLines) {
    const std::string_view line = take_line(text);
    if (std::ssize(line) > kLongestCriteoLine || is_blank_line(line, separator)) continue;
    lines.push_back(line);
  }
  return lines;
}

char commonest_separator(std::string_view text) {
  const auto lines = sample_lines(text, '\t');
  return std::ranges::max({'\t', ',', ';', '|'}, {}, [&](char separator) {
    return std::ranges::count_if(lines, [&](std::string_view line) {
      return std::ranges::count(line, separator) >= kCriteoDense;
    });
  });
}

/// Whether it has a letter that no count or id has.
bool is_word(std::string_view field) {
  return std::ranges::any_of(field, [](unsigned char c) {
    return c >= 0x80 || c == '#' || (absl::ascii_isalpha(c) && !absl::ascii_isxdigit(c));
  });
}

bool is_title(const LineFields& fields) {
  constexpr int kMostFields = 4;
  return std::ranges::any_of(fields, is_word) && std::ranges::none_of(fields, is_full_criteo_id) &&
         std::ssize(fields) - std::ranges::count(fields, "") <= kMostFields;
}

/// Criteo's or not. A row has counts, if only the label, and a row of NA has no names.
bool is_header(const LineFields& fields) {
  std::vector<std::string_view> words;
  for (const std::string_view field : fields) {
    if (is_full_criteo_id(field)) return false;
    if (is_word(field) && std::ranges::count(words, field) == 0) words.push_back(field);
  }
  return std::ssize(words) >= kCriteoDense ||
         std::ranges::count_if(fields, [](std::string_view field) {
           return !field.empty() && absl::ascii_isalpha(field[0]);
         }) >= kCriteoFields - 1;
}

void read_header(const LineFields& names, CriteoTextStart& start) {
  LineFormat& format = start.format;
  std::bitset<kCriteoFields> found;
  for (const std::string_view name : names) {
    const auto column = criteo_column_named(name);
    format.columns.push_back(column.value_or(LineFormat::kIgnored));
    if (!column) {
      start.ignored_columns.emplace_back(name);
    } else if (found[*column]) {
      start.header_fault = fmt::format("the header has {} twice. Remove one.", quote(name));
    } else {
      found[*column] = true;
    }
  }
  format.has_label = found[0];
  for (int column = 1; column < kCriteoFields && start.header_fault.empty(); ++column) {
    if (found[column]) continue;
    start.header_fault = fmt::format(
        "the header has no column {}. Criteo's columns are label, int_0 to int_12 (I1 to I13) and "
        "cat_0 to cat_25 (C1 to C26). Name them so; if they are in that order, the header can go.",
        criteo_column_name(column));
  }
  if (start.ignored_columns.empty() && std::ranges::is_sorted(format.columns)) {
    format.columns.clear();
  }
}

/// With no header, the rows must show whether they have labels, and separators to spare.
void read_first_rows(CriteoTextStart& start) {
  LineFormat& format = start.format;
  const auto lines = sample_lines(start.rows, format.separator);
  size_t labelled = 0;
  size_t unlabelled = 0;
  std::vector<size_t> widths;
  for (const std::string_view line : lines) {
    const LineFields fields = split_criteo_line(line, format.separator);
    if (fields.size() <= kCriteoDense) continue;
    // A row of 39 fields may also be a labelled one whose last tab was stripped.
    const bool starts_with_count = fields[0] != "0" && fields[0] != "1" && !is_word(fields[0]);
    const bool lacks_label = is_full_criteo_id(fields[kCriteoDense]) ||
                             (fields.size() == kCriteoFields - 1 && starts_with_count);
    unlabelled += lacks_label && fields.size() < kCriteoFields;
    labelled += !lacks_label;
    if (fields.size() > kCriteoFields && fields[kCriteoFields].empty()) {
      widths.push_back(fields.size());
    }
  }
  format.has_label = unlabelled <= labelled;
  if (lines.size() < 2 || widths.size() <= lines.size() / 2) return;
  for (size_t place = 0; place < widths[widths.size() / 2]; ++place) {
    format.columns.push_back(place < kCriteoFields ? place : LineFormat::kEmpty);
  }
}

/// As pandas and Kaggle's first release number their rows.
bool names_row_number(const std::string& name) {
  const std::string lower = absl::AsciiStrToLower(name);
  return lower.empty() || lower == "id" || lower == "index" || lower.starts_with("unnamed:");
}

}  // namespace

CriteoTextStart examine_criteo_text(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  CriteoTextStart start{.format = {.separator = commonest_separator(text)}, .rows = text};
  const CriteoTextStart untitled = start;
  while (!text.empty() && start.header.empty()) {
    const std::string_view line = take_line(text);
    if (std::ssize(line) > kLongestCriteoLine) break;
    const LineFields fields = split_criteo_line(line, start.format.separator);
    if (is_title(fields)) {
      start.titles.emplace_back(line);
      if (start.titles.size() > kMostTitleLines) break;
    } else if (is_header(fields)) {
      start.header = line;
      read_header(fields, start);
    } else if (!is_blank_line(line, start.format.separator)) {
      break;
    }
    start.rows = text;
    ++start.lines;
  }
  if (!start.header.empty()) return start;
  // Words with no rows below them are another kind of file, whose first line should be blamed.
  const auto below = sample_lines(start.rows, start.format.separator);
  if (below.empty() || std::ranges::count(below[0], start.format.separator) < kCriteoDense) {
    start = untitled;
  }
  read_first_rows(start);
  return start;
}

bool has_only_carriage_returns(std::string_view first_bytes) {
  return first_bytes.find('\n') == first_bytes.npos && first_bytes.find('\r') != first_bytes.npos;
}

bool is_criteo_text(std::string_view first_bytes) {
  std::string text(first_bytes);
  if (has_only_carriage_returns(text)) std::ranges::replace(text, '\r', '\n');
  CriteoTextStart start = examine_criteo_text(text);
  if (!start.header_fault.empty() ||
      !std::ranges::all_of(start.ignored_columns, names_row_number)) {
    return false;
  }
  start.format.needs_label = false;
  const auto lines = sample_lines(start.rows, start.format.separator);
  // A damaged row still counts, so that this reader gets to say what is wrong with it.
  const size_t alike = std::ranges::count_if(lines, [&](std::string_view line) {
    CriteoRecord record{};
    const auto shape = parse_criteo_line(line, start.format, record);
    if (shape && shape->absent_fields == 0) return true;
    const LineFields fields = split_criteo_line(line, start.format.separator);
    return std::ranges::count_if(fields, is_full_criteo_id) >= kCriteoSparse / 2;
  });
  return lines.empty() ? !start.header.empty() : 2 * alike >= lines.size();
}

}  // namespace hotrow
