#include "data/table/text_list.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "data/table/cell.h"

namespace hotrow {
namespace {

/// NumPy prints strings in quotes, so bare items with spaces between them are numbers.
bool has_only_numbers(std::string_view items) {
  return items.find_first_not_of("0123456789.+-eEnaN \r\n") == std::string_view::npos &&
         items.find_first_of("0123456789") != std::string_view::npos;
}

}  // namespace

bool TextList::take_quoted(std::string_view& rest) {
  size_t end = 1;
  while (end < rest.size() && rest[end] != rest[0]) end += rest[end] == '\\' ? 2 : 1;
  if (end >= rest.size()) return false;
  std::string_view text = rest.substr(1, end - 1);
  if (text.find('\\') != std::string_view::npos) {
    // JSON's escapes have \/ and pairs of surrogates, and Python's are C's.
    const auto json = nlohmann::json::parse(rest.substr(0, end + 1), nullptr, false);
    std::string& plain = unescaped_.emplace_back(json.is_string() ? json.get<std::string>() : "");
    if (json.is_string() || absl::CUnescape({text.data(), text.size()}, &plain)) text = plain;
  }
  items_.push_back({text, true});
  rest.remove_prefix(end + 1);
  return true;
}

bool TextList::take_item(std::string_view& rest, std::string_view enders) {
  // Within a Python list, NumPy 2 prints np.int64(5) and np.str_('a').
  if (const size_t open = rest.starts_with("np.") ? rest.find('(') : rest.npos; open < 16) {
    rest.remove_prefix(open + 1);
    if (rest.starts_with("np.") || !take_item(rest, ")") || !rest.starts_with(')')) return false;
    rest.remove_prefix(1);
    return true;
  }
  if (rest.starts_with('\'') || rest.starts_with('"')) return take_quoted(rest);
  const std::string_view text = rest.substr(0, rest.find_first_of(enders));
  rest.remove_prefix(text.size());
  if (text == "..." && enders != ",") {
    is_abridged_ = true;
  } else {
    items_.push_back({trimmed(text)});
  }
  return text.find_first_of("[]{}") == std::string_view::npos;
}

bool TextList::split_bracketed(std::string_view text) {
  if (text == "set()") text = "{}";  // Python's empty set.
  const size_t kind = std::string_view("[{(").find(text.empty() ? ' ' : text.front());
  if (kind == std::string_view::npos || text.size() < 2 || text.back() != "]})"[kind]) return false;
  items_.clear();
  unescaped_.clear();
  is_abridged_ = false;
  std::string_view rest = trimmed(text.substr(1, text.size() - 2));
  // Such as "(not set)".
  if (text[0] == '(' && !rest.empty() && rest.find(',') == std::string_view::npos) return false;
  bool has_spaces = text[0] == '[' && has_only_numbers(rest);
  while (!rest.empty()) {
    if (!take_item(rest, has_spaces || rest.starts_with("None '") ? " \r\n" : ",")) return false;
    const std::string_view next = trimmed(rest);
    if (next.starts_with(',')) {
      rest = trimmed(next.substr(1));
      continue;
    }
    if (!next.empty() && (next.size() == rest.size() || text[0] != '[')) return false;
    has_spaces = true;
    rest = next;
  }
  return true;
}

void TextList::split(std::string_view text, std::string_view separator) {
  items_.clear();
  is_abridged_ = false;
  for (size_t start = 0, end = 0; start < text.size(); start = end + separator.size()) {
    end = std::min(
        separator.size() == 1 ? text.find(separator[0], start) : text.find(separator, start),
        text.size());
    items_.push_back({text.substr(start, end - start)});
  }
}

}  // namespace hotrow
