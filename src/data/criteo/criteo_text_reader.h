#pragma once

#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/criteo/criteo_line.h"
#include "data/criteo/criteo_text.h"
#include "data/criteo/criteo_text_start.h"

namespace hotrow {

/// A CriteoTextReader holds two.
constexpr int64_t kTextBlockBytes = 8 << 20;

/// Consecutive rows of one file. There may be none.
struct CriteoBlock {
  struct Skipped {
    int64_t line;
    int64_t rows_before;  ///< Its place among `rows`.
  };

  std::vector<CriteoRecord> rows;
  std::vector<int64_t> lines;    ///< Of each row, from 1.
  std::vector<Skipped> skipped;  ///< The bad rows that were left out, in order.
};

/// Fills `batch` with these rows. A missing id becomes kMissingId.
void fill_batch(std::span<const CriteoRecord> rows, Batch& batch);

/// Streams one file of raw Criteo text: 8 MiB of it at a time, parsed on all threads while the next
/// is read and unpacked. Blocks and errors do not depend on the number of threads.
///
///   CriteoTextReader reader(path);
///   for (CriteoBlock block; reader.read(block);) use(block.rows);
///
/// A line that ends early may have had its trailing tabs stripped, or may have lost a field. Only
/// the rest of the file can tell, so such a line is accepted where other lines have all fields and
/// none ends in an empty one.
class CriteoTextReader {
 public:
  explicit CriteoTextReader(const Path& path, const CriteoTextOptions& options = {})
      : CriteoTextReader(InputStream(path), options) {}
  explicit CriteoTextReader(InputStream input, const CriteoTextOptions& options = {});
  CriteoTextReader(const CriteoTextReader&) = delete;

  /// Replaces `block` with the next one, or returns false if the file has ended.
  bool read(CriteoBlock& block);

  /// Known after the first read.
  bool has_labels() const { return start_.format.has_label; }
  /// How far the blocks so far reach in the file as stored.
  int64_t stored_bytes_read() const { return stored_bytes_read_; }
  /// What the user should be told of how the file was read so far: "header line skipped".
  std::vector<std::string> remarks() const;

 private:
  /// A line that is bad, or that ends early and so may be.
  struct OddLine {
    int32_t line;
    int32_t rows_before;
    std::string_view text;
    int absent_fields;  ///< 0 if it is bad, and so has no record.
  };

  /// One thread's share of a block. Its lines are numbered from 1. Aligned, so that threads
  /// share no cache line.
  struct alignas(64) Piece {
    std::string_view text;
    std::vector<CriteoRecord> records;
    std::vector<int32_t> record_lines;
    std::vector<OddLine> odd_lines;
    int32_t lines = 0;
    int64_t short_ids = 0;
    std::optional<int32_t> first_ending_empty;
  };

  std::string_view next_text();
  std::string_view skip_start(std::string_view text);
  void parse_lines(std::string_view text, CriteoBlock& block);
  void parse(Piece& piece) const;
  void accept(const Piece& piece, CriteoBlock& block);
  void parse_unfinished_line(std::string_view line, CriteoBlock& block);
  void check_rows_so_far() const;
  std::string explain_short_line(int absent_fields) const;
  bool skips_bad_rows() const { return bad_rows_ && bad_rows_->are_skipped; }
  void reject(int64_t line, const std::function<std::string()>& explain, CriteoBlock& block);
  std::string at_line(int64_t line, std::string_view message) const;

  InputStream input_;
  BadRows* bad_rows_;
  bool needs_labels_;
  CriteoTextStart start_;
  bool has_started_ = false;
  bool has_ended_ = false;
  bool ends_lines_with_cr_ = false;
  int64_t stored_bytes_read_ = 0;

  std::unique_ptr<char[]> text_, text_ahead_;
  std::string carried_;  ///< The start of a line that the last block did not finish.
  std::vector<Piece> pieces_;

  int64_t lines_ = 0;
  int64_t rows_ = 0;
  int64_t skipped_ = 0;
  std::string first_skipped_;
  int64_t short_ids_ = 0;
  int64_t short_lines_ = 0;
  int64_t first_short_line_ = 0;
  int first_absent_fields_ = 0;
  int most_absent_fields_ = 0;
  std::optional<int64_t> first_ending_empty_;

  /// Last, so that it is waited for while what it uses still exists.
  std::future<size_t> read_ahead_;
};

}  // namespace hotrow
