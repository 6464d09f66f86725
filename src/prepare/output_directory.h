#pragma once

#include <string>
#include <vector>

#include "data/criteo/prepared_record.h"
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

}  // namespace hotrow
