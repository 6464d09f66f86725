#include <arrow/buffer.h>
#include <arrow/csv/chunker.h>

#include <algorithm>

#include "base/text.h"
#include "data/arrow_status.h"
#include "data/input_stream.h"
#include "data/table/quoting.h"
#include "data/table/text_block.h"

namespace hotrow {
namespace {

int64_t count_lines(std::string_view text) {
  int64_t lines = 0;
  for (size_t at = 0; (at = text.find('\n', at)) != std::string_view::npos; ++at) ++lines;
  return lines;
}

class TextTable final : public TableFile {
 public:
  TextTable(const TableSource& source, const std::vector<std::string>& expected_names)
      : TableFile(source.name), input_(File::open(source.path), source.name) {
    read_more(kLongestLine + 1);
    if (pending_.starts_with(kByteOrderMark)) pending_.erase(0, kByteOrderMark.size());
    ends_lines_with_cr_ =
        pending_.find('\n') == std::string::npos && pending_.find('\r') != std::string::npos;
    end_lines_with_lf();
    if (!is_drained_ && pending_.find('\n') == std::string::npos) refuse_long_line(name(), 1);
    header_ = find_header(pending_, expected_names, name());
    set_column_names(header_.names);
    if (!header_.title.empty()) {
      note_ = fmt::format("{}: the header is line {}. What is above it was passed over: {}", name(),
                          header_.line, quote(header_.title));
    }
    pending_.erase(0, header_.end);
    next_line_ = header_.line + 1;
  }

  void select(Selection selection) override { selection_ = std::move(selection); }

  Decoder next() override {
    std::string text = take_rows();
    while (text.empty() && !is_drained_) {
      if (std::ssize(pending_) > kLongestLine) refuse_long_line(name(), next_line_);
      read_more(kBlockBytes);
      end_lines_with_lf();
      text = take_rows();
    }
    if (text.empty()) return nullptr;
    const int64_t first_line = std::exchange(next_line_, next_line_ + count_lines(text));
    return [this, first_line, lines = std::move(text)] {
      return split_text(lines, first_line, name(), header_, selection_);
    };
  }

  int64_t stored_bytes_read() const override { return input_.stored_bytes_read(); }

 private:
  /// A block's cells should stay in a core's cache.
  static constexpr size_t kBlockBytes = 256 << 10;

  void read_more(size_t bytes) {
    const size_t before = pending_.size();
    pending_.resize(before + bytes);
    const size_t count = input_.read(std::span(pending_).subspan(before));
    pending_.resize(before + count);
    is_drained_ = count < bytes;
  }

  void end_lines_with_lf() {
    if (ends_lines_with_cr_) std::ranges::replace(pending_, '\r', '\n');
  }

  /// Rows that are shorter than the header get all of its cells, so a block takes few of them.
  std::string take_rows() {
    const int64_t columns = std::ssize(header_.names);
    const int64_t lines = count_lines(pending_);
    for (int64_t most = kBlockBytes / 2 / columns;
         lines * columns > 2 * std::ssize(pending_) && most < lines; most *= 2) {
      size_t end = 0;
      for (int64_t line = 0; line < most; ++line) end = pending_.find('\n', end) + 1;
      if (std::string text = take_rows_within(end); !text.empty()) return text;
    }
    return take_rows_within(pending_.size());
  }

  std::string take_rows_within(size_t bytes) {
    std::string_view rows(pending_.data(), bytes);
    const bool is_whole = is_drained_ && bytes == pending_.size();
    const bool has_quotes = rows.find('"') != std::string_view::npos;
    if (has_quotes && !has_backslashes_ && selection_.rules != ValueRules::kFirst)
      has_backslashes_ = escapes_with_backslashes(rows, header_.separator, is_whole);
    if (has_backslashes_) {
      std::string text = with_doubled_quotes(rows, header_.separator, is_whole);
      pending_.erase(0, bytes - rows.size());
      return text;
    }
    const size_t whole = is_whole ? bytes
                         : !has_quotes || reads_by_lines(rows, header_, selection_)
                             ? rows.rfind('\n') + 1
                             : whole_quoted_rows(rows);
    std::string text = std::exchange(pending_, pending_.substr(whole));
    text.resize(whole);
    return text;
  }

  /// How many of these bytes are whole rows.
  size_t whole_quoted_rows(std::string_view rows) const {
    auto options = arrow::csv::ParseOptions::Defaults();
    options.delimiter = header_.separator;
    options.newlines_in_values = true;
    std::shared_ptr<arrow::Buffer> whole;
    std::shared_ptr<arrow::Buffer> partial;
    check_read(arrow::csv::MakeChunker(options)->Process(std::make_shared<arrow::Buffer>(rows),
                                                         &whole, &partial),
               name());
    return whole->size();
  }

  InputStream input_;
  TextHeader header_;
  Selection selection_;
  std::string pending_;
  int64_t next_line_ = 1;
  bool is_drained_ = false;
  bool has_backslashes_ = false;
  bool ends_lines_with_cr_ = false;
};

}  // namespace

std::unique_ptr<TableFile> open_text_table(const TableSource& source,
                                           const std::vector<std::string>& expected_names) {
  return std::make_unique<TextTable>(source, expected_names);
}

}  // namespace hotrow
