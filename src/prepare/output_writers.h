#pragma once

#include <future>

#include "prepare/output_directory.h"

namespace hotrow {

/// Hands rows to the outputs that they belong to, and marks each as finished once it is on the
/// disk, which it waits for on another thread.
class OutputWriters {
 public:
  OutputWriters(const std::vector<Output>& outputs, const OutputDirectory& directory,
                WriterContext context)
      : outputs_(outputs),
        directory_(directory),
        context_(std::move(context)),
        writers_(outputs.size()) {}

  /// Calls must come in the order of the rows.
  void write(int64_t first, std::span<const RawRecord> rows);
  /// Where a rerun would have to start.
  int64_t first_unfinished_row() const;
  /// Until the outputs that have all their rows are marked.
  void wait();

 private:
  const std::vector<Output>& outputs_;
  const OutputDirectory& directory_;
  WriterContext context_;
  std::vector<std::unique_ptr<RowWriter>> writers_;
  int64_t written_ = 0;
  std::future<void> syncing_;
  int64_t first_syncing_row_ = 0;
};

}  // namespace hotrow
