#include "data/criteo/criteo_text_reader.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/parallel_tasks.h"
#include "base/text.h"

namespace hotrow {
namespace {

constexpr size_t kTextPieceBytes = 128 << 10;
/// Room before a block for the line that it finishes. A line cut to this is still over the limit.
constexpr size_t kCarriedBytes = 2 * kLongestCriteoLine;

void refuse_other_formats(const std::string& name, std::string_view start) {
  struct Format {
    std::string_view magic, what, remedy;
    size_t offset = 0;
  };
  constexpr std::string_view kRecode = "Convert it with iconv -f UTF-16 -t UTF-8.";
  constexpr std::array<Format, 9> kFormats = {{
      {"\x1f\x8b", "compressed twice", "Unpack it once."},
      {"BZh", "compressed with bzip2", "Unpack it, or pass <(bzcat FILE) in its place."},
      {"\xfd\x37zXZ", "compressed with xz", "Unpack it, or pass <(xzcat FILE) in its place."},
      {"ustar", "a tar archive", "Unpack it, or pass <(tar -xOf FILE train.txt).", 257},
      {"PK\x03\x04", "a zip archive or a workbook", "Unpack it, or save it as text with tabs."},
      {"PAR1", "Parquet", "Give the raw tab-separated log."},
      {"\x93NUMPY", "a NumPy array", "Give its directory to --in_memory_binary_criteo_path."},
      {"\xff\xfe", "UTF-16", kRecode},
      {"\xfe\xff", "UTF-16", kRecode},
  }};
  for (const Format& format : kFormats) {
    if (!start.substr(std::min(format.offset, start.size())).starts_with(format.magic)) continue;
    throw DataError("{}: the file is {}, not plain Criteo text. {}", name, format.what,
                    format.remedy);
  }
}

}  // namespace

CriteoTextReader::CriteoTextReader(InputStream input, const CriteoTextOptions& options)
    : input_(std::move(input)),
      bad_rows_(options.bad_rows),
      needs_labels_(options.needs_labels),
      text_(std::make_unique_for_overwrite<char[]>(kCarriedBytes + kTextBlockBytes)),
      text_ahead_(std::make_unique_for_overwrite<char[]>(kCarriedBytes + kTextBlockBytes)) {}

bool CriteoTextReader::read(CriteoBlock& block) {
  block.rows.clear();
  block.lines.clear();
  block.skipped.clear();
  if (has_ended_) return false;
  std::string_view text = next_text();
  if (!has_started_) text = skip_start(text);
  has_started_ = true;

  const std::string_view unfinished = text.substr(text.rfind('\n') + 1);
  parse_lines(text.substr(0, text.size() - unfinished.size()), block);
  carried_ = unfinished.substr(0, kCarriedBytes);
  if (has_ended_) {
    parse_unfinished_line(unfinished, block);
  } else if (unfinished.size() >= kCarriedBytes && !skips_bad_rows()) {
    reject(lines_ + 1, [&] { return explain_criteo_line(unfinished, start_.format); }, block);
  }
  check_rows_so_far();
  return true;
}

std::string_view CriteoTextReader::next_text() {
  const auto read_block = [this] {
    return input_.read({text_ahead_.get() + kCarriedBytes, kTextBlockBytes});
  };
  const size_t count = read_ahead_.valid() ? read_ahead_.get() : read_block();
  std::swap(text_, text_ahead_);
  stored_bytes_read_ = input_.stored_bytes_read();
  has_ended_ = count < size_t{kTextBlockBytes};
  if (!has_ended_) read_ahead_ = std::async(std::launch::async, read_block);

  char* const fresh = text_.get() + kCarriedBytes;
  if (!has_started_) ends_lines_with_cr_ = has_only_carriage_returns({fresh, count});
  if (ends_lines_with_cr_) std::replace(fresh, fresh + count, '\r', '\n');
  std::ranges::copy(carried_, fresh - carried_.size());
  return {fresh - carried_.size(), fresh + count};
}

std::string_view CriteoTextReader::skip_start(std::string_view text) {
  if (text.empty()) {
    throw DataError("{}: the file is empty. Check that it was written in full.", input_.name());
  }
  refuse_other_formats(input_.name(), text);
  start_ = examine_criteo_text(text);
  start_.format.needs_label = needs_labels_;
  lines_ = start_.lines;
  if (!start_.header_fault.empty()) throw DataError("{}", at_line(lines_, start_.header_fault));
  if (needs_labels_ && !has_labels()) {
    throw DataError(
        "{}: the file has no labels: {}. Give one that has them; `hotrow predict` reads this one.",
        input_.name(),
        start_.header.empty() ? "its rows start with the 13 counts, as in Kaggle's test.txt"
                              : "no column of its header is called label");
  }
  return start_.rows;
}

void CriteoTextReader::parse_lines(std::string_view text, CriteoBlock& block) {
  size_t used = 0;
  for (; !text.empty(); ++used) {
    const size_t newline = text.find('\n', kTextPieceBytes);
    const size_t size = newline == text.npos ? text.size() : newline + 1;
    if (used == pieces_.size()) pieces_.emplace_back();
    pieces_[used].text = text.substr(0, size);
    text.remove_prefix(size);
  }
  const std::span pieces(pieces_.data(), used);
  run_parallel_tasks(std::ssize(pieces), [&](int64_t i) { parse(pieces[i]); });

  int64_t lines = lines_;
  for (const Piece& piece : pieces) {
    if (piece.first_ending_empty && !first_ending_empty_) {
      first_ending_empty_ = lines + *piece.first_ending_empty;
    }
    lines += piece.lines;
  }
  if (short_lines_ > 0 && first_ending_empty_) {  // Too late to skip: it has been handed out.
    throw DataError("{}", at_line(first_short_line_, explain_short_line(first_absent_fields_)));
  }
  for (const Piece& piece : pieces) accept(piece, block);
}

void CriteoTextReader::parse(Piece& piece) const {
  piece.records.clear();
  piece.record_lines.clear();
  piece.odd_lines.clear();
  piece.lines = 0;
  piece.short_ids = 0;
  piece.first_ending_empty.reset();
  CriteoRecord record{};
  for (std::string_view rest = piece.text; !rest.empty();) {
    const std::string_view line = take_line(rest);
    const int32_t number = ++piece.lines;
    if (is_blank_line(line, start_.format.separator)) continue;
    const auto shape = parse_criteo_line(line, start_.format, record);
    const auto rows = static_cast<int32_t>(piece.records.size());
    if (!shape) {
      // Files that were joined repeat their header.
      if (line != start_.header) piece.odd_lines.push_back({number, rows, line, 0});
      continue;
    }
    if (shape->absent_fields > 0) {
      piece.odd_lines.push_back({number, rows, line, shape->absent_fields});
    }
    if (shape->last_digits == 0 && !piece.first_ending_empty) piece.first_ending_empty = number;
    piece.short_ids += shape->short_ids;
    piece.records.push_back(record);
    piece.record_lines.push_back(number);
  }
}

void CriteoTextReader::accept(const Piece& piece, CriteoBlock& block) {
  int64_t next = 0;
  const auto take_rows_before = [&](int64_t end) {
    block.rows.insert(block.rows.end(), piece.records.begin() + next, piece.records.begin() + end);
    rows_ += end - next;
    for (; next < end; ++next) block.lines.push_back(lines_ + piece.record_lines[next]);
  };
  for (const OddLine& odd : piece.odd_lines) {
    const int64_t line = lines_ + odd.line;
    take_rows_before(odd.rows_before);
    if (odd.absent_fields == 0) {
      reject(line, [&] { return explain_criteo_line(odd.text, start_.format); }, block);
    } else if (first_ending_empty_) {
      reject(line, [&] { return explain_short_line(odd.absent_fields); }, block);
      ++next;
    } else {
      most_absent_fields_ = std::max(most_absent_fields_, odd.absent_fields);
      if (short_lines_++ > 0) continue;
      first_short_line_ = line;
      first_absent_fields_ = odd.absent_fields;
    }
  }
  take_rows_before(std::ssize(piece.records));
  lines_ += piece.lines;
  short_ids_ += piece.short_ids;
}

void CriteoTextReader::parse_unfinished_line(std::string_view line, CriteoBlock& block) {
  CriteoRecord record{};
  const auto shape = parse_criteo_line(line, start_.format, record);
  const bool looks_cut_off =
      shape && (shape->absent_fields > most_absent_fields_ ||
                (shape->last_digits > 0 && shape->last_digits < kCriteoIdDigits &&
                 short_ids_ + shape->short_ids == 1));
  if (!looks_cut_off) return parse_lines(line, block);
  const auto explain = [&] {
    const LineFields fields = split_criteo_line(line, start_.format.separator);
    return fmt::format(
        "the file looks cut off: it ends in field {} with {} and no newline. Copy it again, or "
        "remove the last line.",
        fields.size(), quote(fields.back()));
  };
  reject(lines_ + 1, explain, block);
}

void CriteoTextReader::check_rows_so_far() const {
  if (rows_ == 0 && skipped_ > 0) {
    throw DataError("{} None of the file's first {} rows can be read, so they are not skipped.",
                    first_skipped_, format_count(skipped_));
  }
  if (rows_ == 0 && has_ended_) {
    throw DataError("{}: the file has no rows. Check that it is the right file.", input_.name());
  }
  if (rows_ == 0 || short_lines_ < rows_) return;
  const int fields = start_.format.fields();
  throw DataError(
      "{}: line {}: the line has only {} of {} fields, and none of the first {} rows has all, so a "
      "column is missing. Add it, empty if need be.",
      input_.name(), first_short_line_, fields - first_absent_fields_, fields, format_count(rows_));
}

std::string CriteoTextReader::explain_short_line(int absent_fields) const {
  return fmt::format(
      "the line has only {} of {} fields. Empty ones cannot have been stripped from its end, as "
      "line {} keeps them. Restore what is lost, or remove the line.",
      start_.format.fields() - absent_fields, start_.format.fields(), *first_ending_empty_);
}

void CriteoTextReader::reject(int64_t line, const std::function<std::string()>& explain,
                              CriteoBlock& block) {
  // Only a file's first message is ever shown.
  if (skipped_++ == 0) first_skipped_ = at_line(line, explain());
  if (!bad_rows_) throw DataError("{}", first_skipped_);
  bad_rows_->add(first_skipped_);
  block.skipped.push_back({line, std::ssize(block.rows)});
}

std::string CriteoTextReader::at_line(int64_t line, std::string_view message) const {
  return fmt::format("{}: line {}: {}", input_.name(), line, message);
}

std::vector<std::string> CriteoTextReader::remarks() const {
  std::vector<std::string> remarks;
  for (const std::string& title : start_.titles) {
    const size_t last = title.find_last_not_of(start_.format.separator);
    remarks.push_back(fmt::format("title {} skipped", quote(title.substr(0, last + 1))));
  }
  if (!start_.header.empty()) remarks.emplace_back("header line skipped");
  for (const std::string& name : start_.ignored_columns) {
    remarks.push_back(name.empty() ? "unnamed column ignored"
                                   : fmt::format("column {} ignored", quote(name)));
  }
  if (short_lines_ > 0) {
    remarks.push_back(fmt::format("{} short {} of {} filled with missing ids",
                                  format_count(short_lines_), short_lines_ == 1 ? "line" : "lines",
                                  Path(input_.name()).filename().native()));
  }
  return remarks;
}

}  // namespace hotrow
