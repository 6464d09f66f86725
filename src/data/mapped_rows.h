#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "base/file.h"

namespace hotrow {

/// Rows of one width in a mapped file.
class MappedRows {
 public:
  /// The whole file.
  MappedRows(MappedFile file, int64_t row_bytes);
  /// In `part` of a file that holds other things too.
  MappedRows(std::shared_ptr<const MappedFile> file, std::string_view part, int64_t row_bytes);

  const MappedFile& file() const { return *file_; }
  int64_t rows() const { return std::ssize(bytes_) / row_bytes_; }
  int64_t row_bytes() const { return row_bytes_; }
  const std::byte* row(int64_t index) const { return bytes_.data() + index * row_bytes_; }

  void prefetch(int64_t index) const {
    constexpr int64_t kCacheLine = 64;
    for (int64_t at = 0; at < row_bytes_; at += kCacheLine) __builtin_prefetch(row(index) + at);
    __builtin_prefetch(row(index) + row_bytes_ - 1);
  }

  /// Tells that a scan has read the rows [first, end). Every few megabytes the pages behind it
  /// leave resident memory, which therefore stays flat. Shuffled reads should not call this: they
  /// would fault for every row.
  void scanned(int64_t first, int64_t end) const;

 private:
  std::shared_ptr<const MappedFile> file_;
  std::span<const std::byte> bytes_;
  int64_t row_bytes_;
  mutable std::atomic<int64_t> dropped_until_ = 0;
};

/// Whether each row is the one after the last.
bool is_scan(std::span<const int64_t> rows);

}  // namespace hotrow
