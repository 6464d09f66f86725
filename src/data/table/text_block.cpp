#include "data/table/text_block.h"

#include <absl/strings/str_replace.h>
#include <arrow/array/builder_binary.h>
#include <arrow/csv/parser.h>

#include <algorithm>
#include <deque>
#include <limits>

#include "base/text.h"
#include "data/arrow_status.h"
#include "data/table/quoting.h"

namespace hotrow {
namespace {

class TextSplitter {
 public:
  TextSplitter(std::string_view text, const std::string& file, const TextHeader& header,
               const Selection& selection)
      : text_(text),
        file_(file),
        header_(header),
        selection_(selection),
        by_lines_(text.find('"') != std::string_view::npos &&
                  reads_by_lines(text, header, selection)) {
    auto options = arrow::csv::ParseOptions::Defaults();
    options.delimiter = header.separator;
    options.newlines_in_values = true;
    options.quoting = !by_lines_;
    options.invalid_row_handler = [this](const arrow::csv::InvalidRow& row) {
      uneven_[row.number - 1] = {row.actual_columns, std::string(trimmed(row.text))};
      return arrow::csv::InvalidRowResult::Skip;
    };
    parser_ = std::make_shared<arrow::csv::BlockParser>(options, columns(), 1,
                                                        std::numeric_limits<int32_t>::max());
    uint32_t used = 0;
    check_read(parser_->ParseFinal(text, &used), file);
  }

  RowBlock split(int64_t first_line) {
    RowBlock block{.prefix = file_ + ": line", .storage = {parser_, unquoted_}};
    place_rows(first_line, block);
    const Spelling spelling{header_.commas, selection_.missing_values};
    for (const int column : selection_.columns) {
      std::vector<Cell>& cells = block.columns.emplace_back().cells;
      if (column == Selection::kAbsent) continue;
      cells.resize(block.rows());
      visit(column, [&](int64_t parsed, std::string_view field, bool is_quoted) {
        if (rows_[parsed] == kLeftOut) return;
        cells[rows_[parsed]] =
            read_cell(is_quoted ? field : without_padded_quotes(field), spelling);
      });
    }
    for (const int column : selection_.keys) block.keys.push_back(key_array(column, block.rows()));
    return block;
  }

 private:
  static constexpr int64_t kLeftOut = -1;

  struct UnevenRow {
    int32_t fields;
    std::string text;
  };

  int columns() const { return static_cast<int>(header_.names.size()); }

  template <class Visit>
  void visit(int column, const Visit& visit_field) const {
    int64_t parsed = 0;
    check_read(parser_->VisitColumn(
                   column,
                   [&](const uint8_t* data, uint32_t size, bool is_quoted, auto... /*flags*/) {
                     const std::string_view field(reinterpret_cast<const char*>(data), size);
                     const bool has_own_quotes = by_lines_ && field.starts_with('"');
                     visit_field(parsed++, has_own_quotes ? unquoted(field, *unquoted_) : field,
                                 is_quoted || has_own_quotes);
                     return arrow::Status::OK();
                   }),
               file_);
  }

  /// For each parsed row, whether all of its fields pass `test`.
  template <class Test>
  std::vector<bool> rows_where_all(const Test& test) const {
    std::vector<bool> passes(parser_->num_rows(), true);
    for (int column = 0, left = parser_->num_rows(); column < columns() && left > 0; ++column) {
      visit(column, [&](int64_t parsed, std::string_view field, bool /*is_quoted*/) {
        if (!passes[parsed] || test(column, trimmed(field))) return;
        passes[parsed] = false;
        --left;
      });
    }
    return passes;
  }

  std::multimap<int64_t, std::string_view> fields_with_line_breaks() const {
    std::multimap<int64_t, std::string_view> found;
    if (by_lines_ || text_.find('"') == std::string_view::npos) return found;
    for (int column = 0; column < columns(); ++column) {
      visit(column, [&](int64_t parsed, std::string_view field, bool is_quoted) {
        if (is_quoted && field.find('\n') != std::string_view::npos) found.emplace(parsed, field);
      });
    }
    return found;
  }

  /// A quote that is never closed takes the rows after it for its value. None may go unnoticed.
  [[noreturn]] void refuse_open_quote(int64_t line) const {
    throw DataError(
        "{}: line {}: a quote opens a value here, and the lines after it do not complete the row. "
        "Close the quote, and write a quote within a value twice.",
        file_, line);
  }

  bool is_closed(std::string_view field, std::string_view from_its_row) const {
    // A later quote in the same column closes it properly, but then it holds whole rows.
    const int64_t separators = std::ranges::count(field, header_.separator);
    const bool may_be_prose =
        separators <= 3 && field.find(std::string{header_.separator, ' '}) != field.npos;
    if (separators > 0 && !may_be_prose &&
        separators == std::ranges::count(field, '\n') * (columns() - 1))
      return false;
    const std::string quoted =
        '"' + absl::StrReplaceAll(std::string(field), {{"\"", "\"\""}}) + '"';
    const size_t start = from_its_row.find(quoted);
    if (start == std::string_view::npos) return false;
    const std::string_view next = from_its_row.substr(start + quoted.size(), 1);
    return trimmed(next).empty() || next[0] == header_.separator;
  }

  void add_uneven(const UnevenRow& row, int64_t line, RowBlock& block) const {
    if (row.text.find('\n') != std::string::npos) refuse_open_quote(line);
    if (row.text.find_first_not_of(std::string{' ', header_.separator}) == std::string::npos)
      return;
    block.faults[block.rows()] = fmt::format(
        "it has {} field{}, and the header has {}. {}", row.fields, row.fields == 1 ? "" : "s",
        columns(),
        row.fields > columns()
            ? "Quote any value that has the separator in it, with no space before the quote."
            : fmt::format("Column {} is the first that it lacks. Complete the row, or remove it.",
                          quote(header_.names[row.fields])));
    block.places.push_back(line);
  }

  bool is_name(std::string_view field) const {
    if (field.starts_with(kByteOrderMark)) field.remove_prefix(kByteOrderMark.size());
    if (field.starts_with('"') && field.size() > 1) field = field.substr(1, field.size() - 2);
    return !field.empty() && header_.initials[static_cast<uint8_t>(field[0])] &&
           header_.lower_names.contains(lower_case(field));
  }

  bool starts_with_name(std::string_view row) const {
    const size_t end = std::min(row.find(header_.separator), row.size());
    const std::string_view rest = row.substr(std::min(end + 1, row.size()));
    return is_name(trimmed(row.substr(0, end))) ||
           is_name(trimmed(rest.substr(0, rest.find(header_.separator))));
  }

  /// Those that may be headers: they equal it, or one of their first two fields is a name.
  std::vector<bool> rows_of_names() const {
    std::vector<bool> found = rows_where_all([&](int column, std::string_view field) {
      return field == header_.names[column] && columns() > 1;
    });
    for (int column = 0; column < 2 && columns() > 1; ++column) {
      visit(column, [&](int64_t parsed, std::string_view field, bool /*is_quoted*/) {
        if (is_name(trimmed(field))) found[parsed] = true;
      });
    }
    return found;
  }

  bool repeats_header(std::string_view from_its_row, int64_t line) const {
    return is_repeated_header(from_its_row.substr(0, from_its_row.find('\n')), line, header_,
                              file_);
  }

  /// Walks the lines beside the parser's rows, which do not say where they came from.
  void place_rows(int64_t line, RowBlock& block) {
    const auto empty =
        rows_where_all([](int /*column*/, std::string_view field) { return field.empty(); });
    const auto wordy = rows_of_names();
    const auto broken = fields_with_line_breaks();
    std::string_view rest = text_;
    const auto pass_line = [&] {
      const size_t length = std::min(rest.find('\n'), rest.size());
      if (length > kLongestLine) refuse_long_line(file_, line);
      rest.remove_prefix(std::min(length + 1, rest.size()));
      ++line;
    };
    for (int64_t number = 0; number < parser_->total_num_rows(); ++number, pass_line()) {
      while (rest.starts_with('\n') || rest.starts_with("\r\n")) pass_line();
      if (const auto uneven = uneven_.find(number); uneven != uneven_.end()) {
        if (!starts_with_name(uneven->second.text) || !repeats_header(rest, line))
          add_uneven(uneven->second, line, block);
        continue;
      }
      const int64_t parsed = std::ssize(rows_);
      const bool is_header = wordy[parsed] && repeats_header(rest, line);
      const bool is_row = !is_header && (!empty[parsed] || selection_.keeps_empty_rows);
      rows_.push_back(is_row ? block.rows() : kLeftOut);
      if (is_row) block.places.push_back(line);
      if (is_row && empty[parsed]) ++block.empty_rows;
      int64_t breaks = 0;
      for (auto [field, end] = broken.equal_range(parsed); field != end; ++field) {
        if (!is_closed(field->second, rest)) refuse_open_quote(line);
        breaks += std::ranges::count(field->second, '\n');
      }
      while (breaks-- > 0) pass_line();
    }
  }

  std::shared_ptr<arrow::Array> key_array(int column, int64_t rows) const {
    arrow::StringBuilder builder;
    visit(column, [&](int64_t parsed, std::string_view field, bool is_quoted) {
      if (rows_[parsed] == kLeftOut) return;
      check_read(builder.AppendNulls(rows_[parsed] - builder.length()), file_);
      check_read(builder.Append(is_quoted ? field : trimmed(without_padded_quotes(field))), file_);
    });
    check_read(builder.AppendNulls(rows - builder.length()), file_);
    return check_read(builder.Finish(), file_);
  }

  std::string_view text_;
  const std::string& file_;
  const TextHeader& header_;
  const Selection& selection_;
  bool by_lines_;
  std::shared_ptr<arrow::csv::BlockParser> parser_;
  std::shared_ptr<std::deque<std::string>> unquoted_ = std::make_shared<std::deque<std::string>>();
  std::map<int64_t, UnevenRow> uneven_;  ///< By their place among all of the parser's rows.
  std::vector<int64_t> rows_;            ///< Each parsed row's place in the block.
};

}  // namespace

bool reads_by_lines(std::string_view text, const TextHeader& header, const Selection& selection) {
  return selection.rules != ValueRules::kFirst &&
         has_a_row_on_each_line(text, header.separator, static_cast<int>(header.names.size()));
}

void refuse_long_line(const std::string& file, int64_t line) {
  throw DataError(
      "{}: line {}: the line is longer than the limit of {}. Check for a quote that is never "
      "closed, or shorten the line.",
      file, line, format_bytes(kLongestLine));
}

RowBlock split_text(std::string_view text, int64_t first_line, const std::string& file,
                    const TextHeader& header, const Selection& selection) {
  return TextSplitter(text, file, header, selection).split(first_line);
}

}  // namespace hotrow
