#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace hotrow {

/// Splits a cell's text into the items of a list. They last until the next call.
class TextList {
 public:
  struct Item {
    std::string_view text;
    bool is_quoted = false;
  };

  /// Whether the text is a flat list as a program prints one: ['a', 'b'] and ('a', 'b') of Python,
  /// ["a","b"] of JSON, [a, b] of DuckDB and Spark, {a,b} of PostgreSQL, or [1 2] of NumPy.
  bool split_bracketed(std::string_view text);
  void split(std::string_view text, std::string_view separator);

  const std::vector<Item>& items() const { return items_; }
  /// Whether NumPy printed "..." in place of some items.
  bool is_abridged() const { return is_abridged_; }

 private:
  bool take_item(std::string_view& rest, std::string_view enders);
  bool take_quoted(std::string_view& rest);

  std::vector<Item> items_;
  std::deque<std::string> unescaped_;
  bool is_abridged_ = false;
};

}  // namespace hotrow
