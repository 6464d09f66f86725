#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hotrow {

/// The rules by which a table's values become ids and numbers. A model keeps those that it was
/// trained under. docs/reference/model-format.md lists what the second changed.
enum class ValueRules : uint8_t { kFirst = 1, kSecond };

/// A set of the orders in which a date of three numbers can be read.
enum DateOrders : uint8_t {
  kNoOrder = 0,
  kDayFirst = 1,
  kMonthFirst = 2,
  kYearFirst = 4,
  kAnyOrder = 7,
};

/// How one column writes its values: what an option said, or what the training data showed.
struct ColumnSpelling {
  std::string time_format;            ///< From --time_format.
  DateOrders date_order = kAnyOrder;  ///< For a file whose own dates leave it open.
  double ticks_per_second = 1;        ///< Of the training data's epoch times.
  std::string list_separator = "|";
  /// Whether a typed file's string is a value even if text would mean a missing one by it.
  bool has_typed_words = false;
  /// The usual words for a missing value that are values in this column, in any file.
  std::vector<std::string> kept_words;
  bool is_boolean = false;  ///< Then 1, 0, t and f are its values too.

  bool operator==(const ColumnSpelling&) const = default;
};

}  // namespace hotrow
