#include "features/column_reader.h"

#include <fmt/format.h>

#include <algorithm>

namespace hotrow {
namespace {

/// Whether a number's text can only be a quantity's. "1.10" may be a version, and "1e5" a hex id.
bool is_spelt_as_quantity(std::string_view text) {
  const bool has_point = text.find('.') != text.npos;
  const size_t exponent = text.find_first_of("eE");
  if (exponent != text.npos) return has_point || text[exponent + 1] == '-';
  // Writers differ on when to use an exponent.
  return text.starts_with("0.0000") || text.starts_with("-0.0000");
}

}  // namespace

ColumnReader::ColumnReader(const Columns& table, const ColumnSpelling& spelling, bool is_typed)
    : table_(table),
      spelling_(spelling),
      is_typed_(is_typed),
      missing_numbers_(table.rules == ValueRules::kFirst ? std::vector<double>()
                                                         : missing_numbers(table.missing_values)),
      is_simple_(missing_numbers_.empty() && !spelling.is_boolean),
      unit_(spelling.time_format.empty() ? nullptr : time_unit_named(spelling.time_format)) {}

Cell ColumnReader::as_word(const Cell& missing, bool is_typed) const {
  const bool is_value = !table_.has_default_missing_values ||
                        (is_typed && spelling_.has_typed_words) ||
                        std::ranges::count(spelling_.kept_words, missing.text) > 0;
  if (!is_value || std::ranges::count(table_.missing_values, missing.text) > 0) return missing;
  return {.kind = Cell::kText, .text = missing.text};
}

Cell ColumnReader::unusual_category(const Cell& cell) {
  if (cell.kind == Cell::kMissing) return cell.text.empty() ? cell : as_word(cell, is_typed_);
  if (table_.rules == ValueRules::kFirst) return cell;
  if (is_declared_missing(cell.number)) return {};
  if (spelling_.is_boolean) {
    const bool is_letter = cell.kind == Cell::kText && cell.text.size() == 1;
    if (cell.number == 1 || (is_letter && lower_case(cell.text) == "t"))
      return {.kind = Cell::kText, .text = "true"};
    if (cell.number == 0 || (is_letter && lower_case(cell.text) == "f"))
      return {.kind = Cell::kText, .text = "false"};
  }
  const bool is_respelt =
      cell.kind == Cell::kReal && is_spelt_as_quantity(cell.text) && !is_spreadsheet_number(cell);
  return is_respelt ? Cell::of(cell.number) : cell;
}

const TextList& ColumnReader::split(const Cell& cell) {
  if (!list_) list_ = std::make_unique<TextList>();
  if (table_.rules == ValueRules::kFirst || !list_->split_bracketed(cell.text))
    list_->split(cell.text, spelling_.list_separator);
  return *list_;
}

Cell ColumnReader::item(const TextList::Item& item) {
  const Cell cell = read_cell(item.text, {.missing_values = table_.missing_values});
  // Python's None and JSON's null have no quotes.
  const bool is_word = cell.kind == Cell::kMissing && !cell.text.empty();
  return is_word ? as_word(cell, item.is_quoted) : category(cell);
}

std::optional<double> ColumnReader::time_as_given(const Cell& cell) {
  if (spelling_.time_format.empty() || cell.kind == Cell::kMissing) return std::nullopt;
  if (unit_ != nullptr)
    return cell.is_number() ? std::optional(unit_->to_seconds(cell.number)) : std::nullopt;
  if (!given_) given_ = std::make_unique<TimeFormats>(TimeFormats::given(spelling_.time_format));
  const bool is_whole = cell.kind == Cell::kInteger;
  return given_->read(is_whole ? std::string_view(fmt::to_string(cell.integer)) : cell.text);
}

ColumnReader::Time ColumnReader::time(const Cell& cell,
                                      const std::function<DateOrders()>& order_of_file) {
  if (const auto seconds = time_as_given(cell)) return {*seconds};
  if (cell.kind == Cell::kText) return spelt_time(cell.text, order_of_file);
  if (cell.kind == Cell::kTime && table_.rules != ValueRules::kFirst) return {cell.number};
  Time time{epoch_seconds(cell.number, spelling_.ticks_per_second, table_.rules)};
  if (cell.is_number() && may_be_date_serial(cell.number)) time.fault = Time::kDateSerial;
  if (cell.is_number() && may_be_compact_date(cell.number)) time.fault = Time::kCompactDate;
  return time;
}

ColumnReader::Time ColumnReader::spelt_time(std::string_view text,
                                            const std::function<DateOrders()>& order_of_file) {
  if (!plain_dates_) plain_dates_ = std::make_unique<DateReader>();
  if (!ordered_dates_) {
    if (const auto seconds = plain_dates_->read_plain(text)) return {*seconds};
    // A format that was given is not overruled by a guess.
    const bool has_format = !spelling_.time_format.empty() && unit_ == nullptr;
    if (has_format || !plain_dates_->read_ordered(text)) return {.fault = Time::kNoTime};
    const DateOrders open = order_of_file();
    const auto agreed = static_cast<DateOrders>(open & spelling_.date_order);
    ordered_dates_ = std::make_unique<DateReader>(agreed != kNoOrder ? agreed : open);
  }
  if (const auto date = ordered_dates_->read_ordered(text))
    return {date->seconds, date->is_ambiguous ? Time::kAmbiguous : Time::kNone};
  const auto seconds = plain_dates_->read_plain(text);
  return seconds ? Time{*seconds} : Time{.fault = Time::kNoTime};
}

}  // namespace hotrow
