#include <arrow/buffer.h>
#include <arrow/csv/chunker.h>

#include <algorithm>

#include "base/text.h"
#include "columns/text_block.h"
#include "data/arrow_status.h"
#include "data/input_stream.h"

namespace hotrow {
namespace {

class TextTable final : public TableFile {
 public:
  TextTable(const TableSource& source, const std::vector<std::string>& expected_names)
      : TableFile(source.name), input_(File::open(source.path), source.name) {
    read_more(kLongestLine + 1);
    if (pending_.starts_with("\xef\xbb\xbf")) pending_.erase(0, 3);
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
    size_t whole = whole_rows();
    while (whole == 0 && !is_drained_) {
      if (std::ssize(pending_) > kLongestLine) refuse_long_line(name(), next_line_);
      read_more(kBlockBytes);
      end_lines_with_lf();
      whole = whole_rows();
    }
    if (whole == 0) return nullptr;
    std::string text = std::exchange(pending_, pending_.substr(whole));
    text.resize(whole);
    const int64_t first_line =
        std::exchange(next_line_, next_line_ + std::ranges::count(text, '\n'));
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

  /// How many of the pending bytes are whole rows.
  size_t whole_rows() const {
    if (is_drained_) return pending_.size();
    if (pending_.find('"') == std::string::npos) return pending_.rfind('\n') + 1;
    auto options = arrow::csv::ParseOptions::Defaults();
    options.delimiter = header_.separator;
    options.newlines_in_values = true;
    std::shared_ptr<arrow::Buffer> whole;
    std::shared_ptr<arrow::Buffer> partial;
    check_read(arrow::csv::MakeChunker(options)->Process(std::make_shared<arrow::Buffer>(pending_),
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
  bool ends_lines_with_cr_ = false;
};

}  // namespace

std::unique_ptr<TableFile> open_text_table(const TableSource& source,
                                           const std::vector<std::string>& expected_names) {
  return std::make_unique<TextTable>(source, expected_names);
}

}  // namespace hotrow
