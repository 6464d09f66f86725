#pragma once

#include <memory>
#include <optional>

#include "data/table/table_file.h"
#include "data/table/text_list.h"
#include "data/table/times.h"
#include "features/columns.h"

namespace hotrow {

/// What the cells of one column mean, given its spelling. The survey and the encoder both read
/// through it, so a value has one meaning whatever its source.
class ColumnReader {
 public:
  /// The arguments must outlive it. Of `table`, only the rules and the missing values count.
  ColumnReader(const Columns& table, const ColumnSpelling& spelling, bool is_typed);

  /// The cell as a category, or as an item of a list.
  Cell category(const Cell& cell) {
    const bool is_plain = cell.kind == Cell::kText || cell.kind == Cell::kInteger;
    return is_plain && is_simple_ ? cell : unusual_category(cell);
  }
  /// Whether a number or a time is one of --missing_values, however it is spelt.
  bool is_declared_missing(double number) const {
    return !missing_numbers_.empty() && std::ranges::count(missing_numbers_, number) > 0;
  }
  /// Splits a text cell. The items last until the next call.
  const TextList& split(const Cell& cell);
  Cell item(const TextList::Item& item);

  struct Time {
    enum Fault { kNone, kNoTime, kAmbiguous, kDateSerial, kCompactDate };

    double seconds = 0;
    Fault fault = kNone;
  };
  /// `order_of_file` gives the orders that the file's dates leave open, and is called at most once.
  Time time(const Cell& cell, const std::function<DateOrders()>& order_of_file);
  /// Empty unless there is a --time_format, and the cell fits it.
  std::optional<double> time_as_given(const Cell& cell);

 private:
  Cell unusual_category(const Cell& cell);
  Cell as_word(const Cell& missing, bool is_typed) const;
  Time spelt_time(std::string_view text, const std::function<DateOrders()>& order_of_file);

  const Columns& table_;
  const ColumnSpelling& spelling_;
  bool is_typed_;
  std::vector<double> missing_numbers_;
  bool is_simple_;
  const TimeUnit* unit_;
  // Each is made on first need: one row must be quick to score.
  std::unique_ptr<TextList> list_;
  std::unique_ptr<TimeFormats> given_;
  std::unique_ptr<DateReader> plain_dates_, ordered_dates_;
};

}  // namespace hotrow
