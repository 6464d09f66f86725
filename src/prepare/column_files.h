#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "data/criteo/criteo_records.h"
#include "prepare/raw_logs.h"
#include "prepare/work_directory.h"

// Parsed logs. Each feature's ids have a file of their own, so that they can be numbered alone.

namespace hotrow {

/// The memory that parsing this log takes. Short lines make more rows of a block of text.
int64_t parser_bytes(const RawLog& log);

/// The file of a parsing step that has this feature's ids, as uint32.
std::string ids_file_name(int64_t feature);
/// The file of a parsing step that has the labels and the dense values.
constexpr const char* kValuesFileName = "values";

struct ParsedLog {
  int64_t rows = 0;
  int64_t skipped_rows = 0;
  std::string remarks;  ///< For the user: "header line skipped".

  /// Of a finished parsing step.
  static ParsedLog of(const Step& step);
};

/// Runs the parsing step of a log, on all of this thread's OpenMP threads. Calls `advance` after
/// each block, with its bytes as stored.
void parse_raw_log(const RawLog& log, bool skip_bad_rows, const Step& step,
                   const std::function<void(int64_t)>& advance);

/// Files, end to end.
class JoinedFiles {
 public:
  void add(const Path& path);

  int64_t bytes() const { return starts_.back(); }

  /// For files that are arrays of T.
  template <class T>
  void read(int64_t first, std::span<T> items) const {
    read_bytes(first * int64_t{sizeof(T)}, std::as_writable_bytes(items));
  }

 private:
  void read_bytes(int64_t offset, std::span<std::byte> bytes) const;

  std::vector<File> files_;
  std::vector<int64_t> starts_ = {0};
};

struct ColumnFiles {
  JoinedFiles values;
  std::array<JoinedFiles, kCriteoSparse> ids;

  /// At most kBlockRows rows. May be called from several threads at once.
  void read(int64_t first, std::span<RawRecord> rows) const;
};

}  // namespace hotrow
