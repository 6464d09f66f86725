#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hotrow {

/// The texts that mean a missing value, in any letter case.
inline constexpr std::array kMissingWords = {"",    "na",   "n/a",  "#n/a", "<na>", "nan",
                                             "nat", "null", "none", "\\n",  "?"};

/// One value of a table. Text and Parquet give equal cells for equal values.
struct Cell {
  enum Kind : uint8_t {
    kMissing,
    kInteger,  ///< 260, 260.0 or 1e+05, but not 007.
    kReal,     ///< Any other number.
    kTime,
    kText,
  };

  Kind kind = kMissing;
  int64_t integer = 0;
  double number = std::numeric_limits<double>::quiet_NaN();  ///< Of a time, seconds since 1970.
  std::string_view text;   ///< Without padding. Empty for a value that was stored as a number.
  bool is_single = false;  ///< Stored as a float, whose 1.1 is not a double's.

  static Cell of(int64_t value) { return {kInteger, value, static_cast<double>(value)}; }
  static Cell of(double value);

  bool is_number() const { return kind == kInteger || kind == kReal; }
  /// For a message.
  std::string quoted() const;
};

/// How a file writes its values.
struct Spelling {
  enum Commas : uint8_t { kUnknown, kThousands, kDecimal };

  Commas commas = kUnknown;  ///< What one means within a number.
  std::span<const std::string> missing_values;
};

std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);
bool is_utf8(std::string_view text);

/// The cell points into `text`.
Cell read_cell(std::string_view text, const Spelling& spelling);

/// Those of --missing_values that are numbers, such as -999.
std::vector<double> missing_numbers(std::span<const std::string> missing_values);

/// The id of a number: the nearest whole number, within +-2^53.
inline int64_t own_id(double value) {
  return static_cast<int64_t>(std::nearbyint(std::clamp(value, -0x1p53, 0x1p53)));
}

/// The id of a cell that names a category. This is part of the model format.
struct CategoryId {
  int64_t id = 0;
  std::string_view text;  ///< What the id is the hash of, or empty. It may point into `scratch`.
};
CategoryId category_id(const Cell& cell, std::string& scratch);

/// What a label's cell is compared as: a whole number's digits, or the text in lower case.
std::string label_word(const Cell& cell);
/// "none" is no missing value in a label, where it is the usual opposite of "click".
bool is_missing_label(const Cell& cell);
/// 1 or 0 for the words 1, true, 0 and false.
std::optional<int> truth_of(std::string_view word);

/// Whether it is a long id as a spreadsheet saves one: 2.42E+05.
bool is_spreadsheet_number(const Cell& cell);

}  // namespace hotrow
