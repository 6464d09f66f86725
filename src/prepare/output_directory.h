#pragma once

#include <future>
#include <string>
#include <vector>

#include "data/prepared_record.h"
#include "prepare/options.h"
#include "prepare/outputs.h"
#include "prepare/work_directory.h"

namespace hotrow {

/// --output_dir. Files are written in a hidden directory of it, and are moved out only when all are
/// complete, with the record last.
class OutputDirectory {
 public:
  OutputDirectory(const PrepareOptions& options, std::vector<std::string> recipe);

  /// The record, if an earlier run has made all of it from the same recipe and there is no
  /// --overwrite. Throws if its files have changed since.
  std::optional<PreparedRecord> finished_record() const;
  /// Throws an OptionError if publishing would replace files unasked, or mix with files that it
  /// does not replace. `is_written` takes a path relative to the directory.
  void check_is_free(const std::function<bool(const Path&)>& is_written) const;

  /// Where writers put their files.
  const Path& staging() const { return files_.directory(); }
  int64_t staged_bytes() const { return unfinished_.bytes(); }
  /// To be finished once the output called `name` is.
  Step step_of(const std::string& name) const;

  /// Adds the staged files and the recipe to `record`, and removes what they will replace.
  void seal(PreparedRecord record) const;
  /// Whether only publish() is left to do, in this run or after a kill.
  bool is_sealed() const { return sealed_.result().has_value(); }
  void publish() const;

 private:
  /// Those of the record that is there, and then the record.
  std::vector<Path> recorded_files() const;
  void refuse_strays(const std::function<bool(const Path&)>& is_written) const;

  const PrepareOptions& options_;
  Path path_;
  std::vector<std::string> recipe_;
  WorkDirectory unfinished_;
  Step files_;
  Step marks_;
  Step sealed_;
};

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
