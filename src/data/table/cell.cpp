#include "data/table/cell.h"

#include <absl/strings/ascii.h>
#include <arrow/util/utf8.h>
#include <arrow/util/value_parsing.h>
#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/text.h"
#include "data/batch.h"

namespace hotrow {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr size_t kLongestNumber = 64;

template <class Words = std::initializer_list<std::string_view>>
bool equals_any(std::string_view text, const Words& words) {
  return std::ranges::any_of(words, [&](std::string_view word) {
    return std::ranges::equal(text, word, {}, absl::ascii_tolower);
  });
}

/// Whether all of `text` is one.
template <class Number>
bool read_all(std::string_view text, Number& value) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end();
}

Cell read_number(std::string_view text) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  const std::string_view digits = text.substr(text[0] == '-' ? 1 : 0);
  const bool has_leading_zero =
      digits.size() > 1 && digits[0] == '0' && absl::ascii_isdigit(digits[1]);
  int64_t integer = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), integer);
  const std::string_view rest(end, text.end());
  // Not by way of a double, which would round an id of over 53 bits.
  if (error == std::errc() && !has_leading_zero &&
      (rest.empty() || (rest[0] == '.' && rest.find_first_not_of('0', 1) == kNone))) {
    return Cell::of(integer);
  }
  double real = 0;
  if (!read_all(text, real)) return {Cell::kText};
  if (std::isnan(real)) return {};
  // R writes 100000 as 1e+05, but 1e5 may be a hex id.
  return !has_leading_zero && text.find('+') != kNone ? Cell::of(real) : Cell{Cell::kReal, 0, real};
}

/// Any `group` marks must part the whole digits into threes.
Cell read_grouped_number(std::string_view text, char group, char point) {
  const std::string_view whole = text.substr(0, text.find(point)).substr(text[0] == '-' ? 1 : 0);
  if (text.find(group) != kNone) {
    for (size_t i = 0; i < whole.size(); ++i) {
      if ((whole[i] == group) != ((whole.size() - i) % 4 == 0)) return {Cell::kText};
    }
    if (whole.empty() || whole[0] == group || whole[0] == '0' ||
        text.find(group, text.find(point)) != kNone)
      return {Cell::kText};
  }
  std::string plain(text);
  std::erase(plain, group);
  std::ranges::replace(plain, point, '.');
  return read_number(plain);
}

Cell read_time(std::string_view text) {
  std::string iso(text);
  if (iso[4] == '/' && iso[7] == '/') iso[4] = iso[7] = '-';
  if (iso.size() > 12 && iso[12] == ':') iso.insert(11, 1, '0');
  if (iso.ends_with(" UTC")) iso.resize(iso.size() - 4);
  // Microseconds reach any year, and nanoseconds take the longest fractions.
  for (const auto& [unit, per_second] :
       {std::pair{arrow::TimeUnit::MICRO, 1e6}, {arrow::TimeUnit::NANO, 1e9}}) {
    if (int64_t ticks = 0;
        arrow::internal::ParseTimestampISO8601(iso.data(), iso.size(), unit, &ticks))
      return {Cell::kTime, 0, ticks / per_second};
  }
  return {Cell::kText};
}

Cell read_value(std::string_view text, Spelling::Commas commas) {
  const char first = text[0];
  if (text.size() > kLongestNumber) return {Cell::kText};
  if (!absl::ascii_isdigit(first) && first != '-' && first != '+' && first != '.') {
    if (text.size() > 8) return {Cell::kText};
    if (equals_any(text, kMissingWords)) return {};
    return equals_any(text, {"inf", "infinity"}) ? read_number(text) : Cell{Cell::kText};
  }
  const bool has_marks = commas == Spelling::kDecimal && text.find_first_of(".,") != kNone;
  const Cell number = has_marks ? read_grouped_number(text, '.', ',') : read_number(text);
  if (number.kind != Cell::kText) return number;
  if (text.size() >= 10 && (text[4] == '-' || text[4] == '/')) return read_time(text);
  return commas == Spelling::kThousands && text.find(',') != kNone
             ? read_grouped_number(text, ',', '.')
             : number;
}

}  // namespace

Cell Cell::of(double value) {
  if (std::isnan(value)) return {};
  const bool is_whole = std::abs(value) < 0x1p63 && value == std::trunc(value);
  return is_whole ? of(static_cast<int64_t>(value)) : Cell{kReal, 0, value};
}

std::string Cell::quoted() const {
  if (!text.empty() || kind == kMissing) return quote(text);
  if (is_single && kind == kReal) return fmt::to_string(static_cast<float>(number));
  return kind == kInteger ? fmt::to_string(integer) : fmt::to_string(number);
}

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && absl::ascii_isspace(text.front())) text.remove_prefix(1);
  while (!text.empty() && absl::ascii_isspace(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower_case(std::string_view text) {
  return absl::AsciiStrToLower(std::string(text));
}

bool is_utf8(std::string_view text) {
  [[maybe_unused]] static const bool is_ready = (arrow::util::InitializeUTF8(), true);
  return arrow::util::ValidateUTF8(text);
}

Cell read_cell(std::string_view text, const Spelling& spelling) {
  text = trimmed(text);
  const auto& missing = spelling.missing_values;
  if (text.empty() || std::ranges::find(missing, text) != missing.end()) return {.text = text};
  Cell cell = read_value(text, spelling.commas);
  cell.text = text;
  // Spreadsheets, Python and Parquet each have their own case for these.
  if (text.size() == 4 && equals_any(text, {"true"})) cell.text = "true";
  if (text.size() == 5 && equals_any(text, {"false"})) cell.text = "false";
  return cell;
}

std::vector<double> missing_numbers(std::span<const std::string> missing_values) {
  std::vector<double> numbers;
  for (const std::string& word : missing_values) numbers.push_back(read_cell(word, {}).number);
  return numbers;
}

CategoryId category_id(const Cell& cell, std::string& scratch) {
  if (cell.kind == Cell::kMissing) return {kMissingId};
  if (cell.kind == Cell::kTime) return {own_id(cell.number)};
  if (cell.kind == Cell::kInteger && cell.integer >= kFirstCellId) return {cell.integer};
  const std::string_view text =
      cell.text.empty() ? std::string_view(scratch = cell.quoted()) : cell.text;
  return {std::max(static_cast<int64_t>(XXH3_64bits(text.data(), text.size())), kFirstCellId),
          text};
}

std::string label_word(const Cell& cell) {
  if (cell.kind == Cell::kInteger) return fmt::to_string(cell.integer);
  return cell.text.empty() ? cell.quoted() : lower_case(cell.text);
}

bool is_missing_label(const Cell& cell) {
  return cell.kind == Cell::kMissing && !equals_any(cell.text, {"none"});
}

std::optional<int> truth_of(std::string_view word) {
  if (word == "1" || word == "true") return 1;
  if (word == "0" || word == "false") return 0;
  return std::nullopt;
}

bool is_spreadsheet_number(const Cell& cell) {
  return cell.is_number() && cell.text.size() <= 12 && cell.text.find("E+") != kNone;
}

}  // namespace hotrow
