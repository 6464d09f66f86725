#include "data/criteo_text_parser.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "base/text.h"
#include "data/parallel_tasks.h"

namespace hotrow {
namespace {

// Neither depends on the thread count, so neither do memory use and errors.
constexpr size_t kTextBlockBytes = 8 << 20;
constexpr size_t kTextPieceBytes = 128 << 10;

/// Removes the first line from `text` and returns it without its line ending.
std::string_view take_line(std::string_view& text) {
  std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  while (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

bool is_blank_line(std::string_view line) {
  return line.find_first_not_of(" \t") == line.npos && std::ssize(line) <= kLongestCriteoLine;
}

void refuse_other_formats(const std::string& name, std::string_view start) {
  struct Format {
    std::string_view magic, what, remedy;
  };
  constexpr std::string_view kRecode = "Convert it with iconv -f UTF-16 -t UTF-8.";
  constexpr std::array<Format, 7> kFormats = {{
      {"\x1f\x8b", "compressed with gzip", "Unpack it, or pass <(zcat FILE) in its place."},
      {"\x28\xb5\x2f\xfd", "compressed with zstd", "Unpack it, or pass <(zstdcat FILE)."},
      {"PK\x03\x04", "a zip archive or a workbook", "Unpack it, or save it as text with tabs."},
      {"PAR1", "Parquet", "Give the raw tab-separated log."},
      {"\x93NUMPY", "a NumPy array", "Give its directory to --in_memory_binary_criteo_path."},
      {"\xff\xfe", "UTF-16", kRecode},
      {"\xfe\xff", "UTF-16", kRecode},
  }};
  for (const Format& format : kFormats) {
    if (!start.starts_with(format.magic)) continue;
    throw DataError("{}: the file is {}, not plain Criteo text. {}", name, format.what,
                    format.remedy);
  }
}

}  // namespace

void CriteoTextParser::Tally::add_row(const LineShape& shape) {
  ++rows;
  short_ids += shape.short_ids;
  if (shape.last_digits == 0 && !first_ending_empty) first_ending_empty = lines;
  if (shape.fields == kCriteoFields) return;
  ++short_lines;
  fewest_fields = std::min(fewest_fields, shape.fields);
  if (!first_short) first_short = {lines, shape.fields};
}

void CriteoTextParser::Tally::append(const Tally& next) {
  if (!first_short && next.first_short) {
    first_short = {lines + next.first_short->number, next.first_short->fields};
  }
  if (!first_ending_empty && next.first_ending_empty) {
    first_ending_empty = lines + *next.first_ending_empty;
  }
  lines += next.lines;
  rows += next.rows;
  short_lines += next.short_lines;
  short_ids += next.short_ids;
  fewest_fields = std::min(fewest_fields, next.fewest_fields);
}

void CriteoTextParser::Piece::parse() {
  records.clear();
  tally = {};
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = take_line(rest);
    ++tally.lines;
    if (is_blank_line(line)) continue;
    const auto shape = parse_criteo_line(line, records.emplace_back());
    if (!shape) {
      bad_line = line;
      return;
    }
    tally.add_row(*shape);
  }
}

CriteoTextParser::CriteoTextParser(const Path& path)
    : input_(File::open(path)),
      block_(std::make_unique_for_overwrite<char[]>(kTextBlockBytes)),
      pieces_(kTextBlockBytes / kTextPieceBytes) {}

bool CriteoTextParser::parse_block(File& cache) {
  const size_t count = input_.read({block_.get() + carried_, kTextBlockBytes - carried_});
  std::string_view text(block_.get(), carried_ + count);
  const bool ended = text.size() < kTextBlockBytes;
  if (bytes_read_ == 0) text = skip_preamble(text);
  bytes_read_ += count;

  const std::string_view unfinished = text.substr(text.rfind('\n') + 1);
  parse_lines(text.substr(0, text.size() - unfinished.size()), cache);
  if (ended) {
    check_not_cut_off(unfinished);
    parse_lines(unfinished, cache);
  } else if (std::ssize(unfinished) > kLongestCriteoLine + 1) {
    fail(seen_.lines + 1, explain_criteo_line(unfinished));
  }
  check_has_full_line();
  if (ended && seen_.rows == 0) {
    throw DataError("{}: {}. Check that it is the right file and that it was written in full.",
                    input_.name(), bytes_read_ == 0 ? "the file is empty" : "the file has no rows");
  }
  carried_ = unfinished.size();
  std::memmove(block_.get(), unfinished.data(), carried_);
  return !ended;
}

std::string_view CriteoTextParser::skip_preamble(std::string_view text) {
  refuse_other_formats(input_.name(), text);
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());

  std::string_view rest = text;
  for (int64_t lines = 1; !rest.empty(); ++lines) {
    const std::string_view line = take_line(rest);
    if (is_blank_line(line)) continue;
    has_header_ = is_criteo_header(line);
    if (!has_header_) break;
    seen_.lines = lines;
    return rest;
  }
  return text;
}

void CriteoTextParser::parse_lines(std::string_view text, File& cache) {
  int64_t used = 0;
  while (!text.empty()) {
    const size_t newline = text.find('\n', kTextPieceBytes);
    const size_t size = newline == text.npos ? text.size() : newline + 1;
    pieces_[used++].text = text.substr(0, size);
    text.remove_prefix(size);
  }
  run_parallel_tasks(used, [&](int64_t i) { pieces_[i].parse(); });
  for (int64_t i = 0; i < used; ++i) accept(pieces_[i], cache);
}

void CriteoTextParser::check_not_cut_off(std::string_view last_line) const {
  CriteoRecord record{};
  const auto shape = parse_criteo_line(last_line, record);
  if (!shape) return;  // It is blank, or parsing will say what is wrong.
  const bool ends_inside_id = shape->last_digits > 0 && shape->last_digits < kCriteoIdDigits &&
                              seen_.short_ids + shape->short_ids == 1;
  if (!ends_inside_id && shape->fields >= seen_.fewest_fields) return;
  fail(seen_.lines + 1,
       fmt::format("the file looks cut off: it ends in column {} with {} and no newline. Copy it "
                   "again, or remove the last line.",
                   criteo_column_name(shape->fields - 1),
                   quote(last_line.substr(last_line.rfind('\t') + 1))));
}

void CriteoTextParser::accept(const Piece& piece, File& cache) {
  seen_.append(piece.tally);
  if (seen_.first_short && seen_.first_ending_empty) {
    fail(seen_.first_short->number,
         fmt::format("the line has only {} of {} fields. Its trailing tabs cannot have been "
                     "stripped, as line {} keeps them. Restore what is lost, or remove the line.",
                     seen_.first_short->fields, kCriteoFields, *seen_.first_ending_empty));
  }
  if (piece.bad_line) fail(seen_.lines, explain_criteo_line(*piece.bad_line));
  cache.append(std::as_bytes(std::span(piece.records)));
}

void CriteoTextParser::check_has_full_line() const {
  if (seen_.rows == 0 || seen_.short_lines < seen_.rows) return;
  fail(seen_.first_short->number,
       fmt::format("the line has only {} of {} fields, and none of the first {} rows has all, so "
                   "a column is missing. Add it, empty if need be.",
                   seen_.first_short->fields, kCriteoFields, format_count(seen_.rows)));
}

void CriteoTextParser::fail(int64_t line, std::string_view message) const {
  throw DataError("{}: line {}: {}", input_.name(), line, message);
}

}  // namespace hotrow
