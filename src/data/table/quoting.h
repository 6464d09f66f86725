#pragma once

#include <deque>
#include <string>
#include <string_view>

// Files whose quotes do not follow RFC 4180.

namespace hotrow {

/// Whether each whole line of `text` has this many fields, if quotes mean nothing. A file of tabs
/// or bars is then taken to have a row on each line, whatever stray quotes its values have.
bool has_a_row_on_each_line(std::string_view text, char separator, int columns);

/// A field of such a line, without its quotes if they enclose it properly.
std::string_view unquoted(std::string_view field, std::deque<std::string>& room);

/// Whether rows only make sense if \" is a quote within a value, as Spark writes one.
bool escapes_with_backslashes(std::string_view rows, char separator, bool is_whole);

/// Rewrites such rows with doubled quotes. It stops after the last whole row, or if `is_whole` at
/// the end, and `rows` keeps what is left.
std::string with_doubled_quotes(std::string_view& rows, char separator, bool is_whole);

}  // namespace hotrow
