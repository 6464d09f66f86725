#include "data/table/quoting.h"

#include <absl/strings/str_replace.h>

#include <algorithm>

namespace hotrow {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

/// The next quote from `from` on that starts a field.
size_t opening_quote(std::string_view rows, size_t from, char separator) {
  size_t at = rows.find('"', from);
  while (at != kNowhere && at > 0 && rows[at - 1] != separator && rows[at - 1] != '\n')
    at = rows.find('"', at + 1);
  return at;
}

size_t closing_quote(std::string_view rows, size_t opening, bool has_backslashes) {
  for (size_t at = opening + 1; at < rows.size(); ++at) {
    const char next = at + 1 < rows.size() ? rows[at + 1] : '\n';
    if (rows[at] == '"' && next != '"') return at;
    if (rows[at] == '"' || (has_backslashes && rows[at] == '\\' && (next == '"' || next == '\\')))
      ++at;
  }
  return kNowhere;
}

/// Where a quoted value first fails to end with its field.
size_t first_misquote(std::string_view rows, char separator, bool has_backslashes, bool is_whole) {
  for (size_t at = 0; (at = opening_quote(rows, at, separator)) != kNowhere;) {
    const size_t closing = closing_quote(rows, at, has_backslashes);
    if (closing == kNowhere) return is_whole ? at : kNowhere;
    const size_t next = rows.find_first_not_of(" \r", closing + 1);
    if (next != kNowhere && rows[next] != separator && rows[next] != '\n') return at;
    at = closing + 1;
  }
  return kNowhere;
}

}  // namespace

bool has_a_row_on_each_line(std::string_view text, char separator, int columns) {
  if ((separator != '\t' && separator != '|') || columns < 2) return false;
  for (size_t start = 0, end = 0; (end = text.find('\n', start)) != kNowhere; start = end + 1) {
    const std::string_view line = text.substr(start, end - start);
    if (line.size() > 1 && std::ranges::count(line, separator) != columns - 1) return false;
  }
  return true;
}

std::string_view unquoted(std::string_view field, std::deque<std::string>& room) {
  if (!field.starts_with('"') || closing_quote(field, 0, false) != field.size() - 1) return field;
  field = field.substr(1, field.size() - 2);
  if (field.find('"') == kNowhere) return field;
  return room.emplace_back(absl::StrReplaceAll({field.data(), field.size()}, {{"\"\"", "\""}}));
}

bool escapes_with_backslashes(std::string_view rows, char separator, bool is_whole) {
  return rows.find("\\\"") != kNowhere && first_misquote(rows, separator, false, is_whole) <
                                              first_misquote(rows, separator, true, is_whole);
}

std::string with_doubled_quotes(std::string_view& rows, char separator, bool is_whole) {
  std::string made;
  size_t whole_rows = 0, whole_made = 0;
  for (size_t at = 0; at < rows.size();) {
    const size_t opening = std::min(opening_quote(rows, at, separator), rows.size());
    const std::string_view bare = rows.substr(at, opening - at);
    if (const size_t line_end = bare.rfind('\n'); line_end != kNowhere) {
      whole_rows = at + line_end + 1;
      whole_made = made.size() + line_end + 1;
    }
    at = std::min(closing_quote(rows, opening, true), rows.size() - 1) + 1;
    made += bare;
    made += absl::StrReplaceAll({rows.data() + opening, at - opening},
                                {{"\\\"", "\"\""}, {"\\\\", "\\"}});
  }
  rows.remove_prefix(is_whole ? rows.size() : whole_rows);
  if (!is_whole) made.resize(whole_made);
  return made;
}

}  // namespace hotrow
