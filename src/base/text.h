#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hotrow {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

/// "512 B", "1.5 MiB". Takes a double because a size that is refused may not fit an integer.
std::string format_bytes(double bytes);

/// "1,234,567".
std::string format_count(int64_t count);

/// Text from a user's file, made safe for a message: in quotes, shortened, and with control
/// characters and invalid UTF-8 escaped.
std::string quote(std::string_view text);

/// Makes lines safe for a terminal: control characters but line feeds and tabs, marks that reorder
/// text, and invalid UTF-8 are escaped. JSON keeps its meaning.
std::string printable_lines(std::string_view text);
/// The same for a user's name or value that stands in a line without quotes, and must not break it.
std::string printable(std::string_view text);

/// "a, b and 3 more".
std::string list_some(const std::vector<std::string>& items, size_t most);

/// The fewest letters to add, drop or change to get from one to the other.
size_t edit_distance(std::string_view a, std::string_view b);

/// The values as they are in memory, end to end.
template <class... T>
std::string bytes_of(const T&... values) {
  return (std::string(reinterpret_cast<const char*>(&values), sizeof values) + ...);
}

}  // namespace hotrow
