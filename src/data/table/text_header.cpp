#include "data/table/text_header.h"

#include <absl/strings/ascii.h>
#include <arrow/csv/parser.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "data/arrow_status.h"
#include "data/criteo/criteo.h"
#include "data/table/table_file.h"

namespace hotrow {
namespace {

constexpr int kMostLinesToHeader = 100;

void require_text(std::string_view head, const std::string& file) {
  if (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff"))
    throw DataError("{}: the file is UTF-16. Save it as UTF-8.", file);
  if (head.starts_with("PAR1")) {
    throw DataError(
        "{}: Parquet cannot be read from a pipe or a compressed file. Give the plain file.", file);
  }
  if (head.substr(0, 256).find('\0') == std::string_view::npos) return;
  throw DataError(
      "{}: the file is neither UTF-8 text nor Parquet. Save a workbook as CSV, and unpack any "
      "archive that is not gzip or zstd.",
      file);
}

std::vector<std::string> split_line(std::string_view line, char separator,
                                    const std::string& file) {
  auto options = arrow::csv::ParseOptions::Defaults();
  options.delimiter = separator;
  arrow::csv::BlockParser parser(options, -1, -1, 1);
  uint32_t used = 0;
  check_read(parser.ParseFinal(line, &used), file);
  std::vector<std::string> fields;
  if (parser.num_rows() == 0) return fields;
  check_read(parser.VisitLastRow([&](const uint8_t* data, uint32_t size, auto... /*flags*/) {
    fields.emplace_back(
        trimmed(without_padded_quotes({reinterpret_cast<const char*>(data), size})));
    return arrow::Status::OK();
  }),
             file);
  return fields;
}

/// With its label or, as in Kaggle's test set, without.
bool is_criteo_row(const TextHeader& line) {
  const auto is_count = [](const std::string& field) {
    return field.empty() || read_cell(field, {}).kind == Cell::kInteger;
  };
  const int64_t labels = std::ssize(line.names) - kCriteoDense - kCriteoSparse;
  return line.separator == '\t' && (labels == 0 || labels == 1) &&
         std::all_of(line.names.begin(), line.names.end() - kCriteoSparse, is_count);
}

void name_criteo_columns(TextHeader& header) {
  const Schema& schema = criteo_schema();
  header.names.assign(header.names.size() - kCriteoDense - kCriteoSparse, schema.labels[0]);
  for (const auto* names : {&schema.dense, &schema.sparse})
    header.names.insert(header.names.end(), names->begin(), names->end());
  header.line = 0;
  header.end = 0;
}

/// Semicolons separate the fields of both 1234,5 and 1234.5, so the rows must show which is meant.
Spelling::Commas commas_between_semicolons(std::string_view rows, int64_t line,
                                           const std::string& file) {
  std::set<char> decimal_marks;
  std::string doubt;
  for (size_t start = 0, end = 0;
       (end = rows.find_first_of(";\n", start)) != std::string_view::npos; start = end + 1) {
    std::string_view field = rows.substr(start, end - start);
    field.remove_prefix(std::min(field.find_first_not_of(" \"+-"), field.size()));
    field = field.substr(0, field.find_last_not_of(" \"\r") + 1);
    const size_t mark = field.find_last_of(".,");
    if (mark != std::string_view::npos &&
        field.find_first_not_of("0123456789.,") == std::string_view::npos &&
        field.find(field[mark]) == mark) {
      if (field.size() - mark != 4 || mark == 0 || mark > 3 || field[0] == '0') {
        decimal_marks.insert(field[mark]);
      } else if (doubt.empty()) {
        doubt = fmt::format("line {}: {}", line, quote(field));
      }
    }
    if (rows[end] == '\n') ++line;
  }
  if (decimal_marks.empty() && !doubt.empty()) {
    throw DataError(
        "{}: {} may have a decimal mark or a thousands mark, and no other number shows which. Save "
        "the "
        "file with commas between fields, and numbers such as 1234.5.",
        file, doubt);
  }
  if (decimal_marks.size() != 1) return Spelling::kUnknown;
  return decimal_marks.contains(',') ? Spelling::kDecimal : Spelling::kThousands;
}

}  // namespace

std::string_view without_padded_quotes(std::string_view field) {
  if (!field.starts_with(' ')) return field;
  const std::string_view text = trimmed(field);
  const bool is_quoted = text.size() >= 2 && text.front() == '"' && text.back() == '"';
  return is_quoted ? text.substr(1, text.size() - 2) : field;
}

TextHeader find_header(std::string_view head, const std::vector<std::string>& expected_names,
                       const std::string& file) {
  require_text(head, file);
  std::set<std::string> expected;
  for (const std::string& name : expected_names) expected.insert(lower_case(name));
  TextHeader best;
  std::pair<int64_t, int64_t> best_score = {-1, 0};
  std::string title;
  size_t start = 0;
  for (int64_t number = 1; number <= kMostLinesToHeader && start < head.size(); ++number) {
    const size_t end = std::min(head.find('\n', start), head.size() - 1) + 1;
    const std::string_view line = head.substr(start, end - start);
    start = end;
    if (line.find_first_not_of(" \t\r\n,;") == std::string_view::npos) continue;
    for (const char separator : {',', '\t', ';', '|'}) {
      if (separator != ',' && line.find(separator) == std::string_view::npos) continue;
      TextHeader header{separator, split_line(line, separator, file), number, end, title};
      if (title.empty() && is_criteo_row(header)) {
        name_criteo_columns(header);
        return header;
      }
      std::set<std::string> found;
      for (const std::string& name : header.names) {
        if (expected.contains(lower_case(name))) found.insert(lower_case(name));
      }
      const std::pair score = {std::ssize(found), std::ssize(header.names)};
      if (score <= best_score) continue;
      // A row that has a column's name for a value must not replace the header above it.
      if (score.first > 0 && score.first == best_score.first && best.line != number &&
          best.names.size() > 1)
        continue;
      best_score = score;
      best = std::move(header);
    }
    if (title.empty()) title = trimmed(line);
    if (best_score.first == std::ssize(expected) && best.names.size() > 1) break;
  }
  if (best.names.empty())
    throw DataError("{}: the file is empty. Check that it is the right one.", file);
  if (best.separator == ',') best.commas = Spelling::kThousands;
  if (best.separator == ';')
    best.commas = commas_between_semicolons(head.substr(best.end), best.line + 1, file);
  for (const std::string& name : best.names) {
    if (name.empty() || read_cell(name, {}).is_number()) continue;
    best.lower_names.insert(lower_case(name));
    best.initials.set(static_cast<uint8_t>(absl::ascii_tolower(name[0])));
    best.initials.set(static_cast<uint8_t>(absl::ascii_toupper(name[0])));
  }
  return best;
}

bool is_repeated_header(std::string_view line, int64_t number, const TextHeader& header,
                        const std::string& file) {
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  const std::vector<std::string> fields = split_line(line, header.separator, file);
  if (std::ranges::equal(fields, header.names, {}, lower_case, lower_case)) return true;
  std::set<std::string> known;
  for (const std::string& field : fields) {
    if (read_cell(field, {}).is_number()) return false;
    if (header.lower_names.contains(lower_case(field))) known.insert(lower_case(field));
  }
  if (known.size() < 2 || 4 * known.size() < 3 * std::min(fields.size(), header.names.size()))
    return false;
  throw DataError(
      "{}: line {}: this is another header, whose columns ({}) are not those of line {} in their "
      "order. Give the files that were joined one by one: their columns then match by name.",
      file, number, list_names(fields, 8), header.line);
}

}  // namespace hotrow
