#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "data/criteo_line.h"

namespace hotrow {

/// Turns one file of raw Criteo text into records, a block at a time, on all threads.
///
/// A line with under 40 fields may have had its trailing tabs stripped, or may have lost a field.
/// Only the rest of the file can tell, so such a line is accepted where other lines have all 40 and
/// none ends in an empty field.
class CriteoTextParser {
 public:
  explicit CriteoTextParser(const Path& path);

  /// Appends the next block's CriteoRecords to `cache`. Returns false once the file has ended.
  bool parse_block(File& cache);

  int64_t bytes_read() const { return bytes_read_; }
  int64_t short_lines() const { return seen_.short_lines; }
  bool has_header() const { return has_header_; }

 private:
  struct ShortLine {
    int64_t number;
    int fields;
  };

  /// What a stretch of lines has shown. Lines are numbered from 1 within it.
  struct Tally {
    int64_t lines = 0;
    int64_t rows = 0;
    int64_t short_lines = 0;
    int64_t short_ids = 0;
    int fewest_fields = kCriteoFields;
    std::optional<ShortLine> first_short;
    std::optional<int64_t> first_ending_empty;

    void add_row(const LineShape& shape);
    void append(const Tally& next);
  };

  /// One thread's share of a block. It stops at its first bad line.
  struct Piece {
    std::string_view text;
    std::vector<CriteoRecord> records;
    Tally tally;
    std::optional<std::string_view> bad_line;

    void parse();
  };

  std::string_view skip_preamble(std::string_view text);
  void parse_lines(std::string_view text, File& cache);
  void check_not_cut_off(std::string_view last_line) const;
  void accept(const Piece& piece, File& cache);
  void check_has_full_line() const;
  [[noreturn]] void fail(int64_t line, std::string_view message) const;

  File input_;
  std::unique_ptr<char[]> block_;
  size_t carried_ = 0;  ///< The bytes of an unfinished line, at the start of block_.
  std::vector<Piece> pieces_;
  Tally seen_;
  int64_t bytes_read_ = 0;
  bool has_header_ = false;
};

}  // namespace hotrow
