#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/lock_file.h"

namespace hotrow {

/// A piece of work, with a directory for its files. The directory is named after all that decides
/// them, so a rerun finds what it can use and never mistakes other work for it.
class Step {
 public:
  /// Waiting for the disk slows a short job by more than redoing it after a crash would, so a step
  /// that is not `durable` counts as finished only until the machine restarts.
  Step(Path directory, bool durable) : directory_(std::move(directory)), durable_(durable) {}

  const Path& directory() const { return directory_; }
  Path file(const std::string& name) const { return directory_ / name; }

  /// What finish() was given, in this run or an earlier one.
  std::optional<std::string> result() const;
  /// Empties the directory.
  void begin() const;
  void finish(const std::string& result = "") const;
  /// Frees the files, but stays finished.
  void drop_files() const;

 private:
  Path directory_;
  bool durable_;
};

/// Holds steps, for one process at a time.
class WorkDirectory {
 public:
  WorkDirectory(Path path, bool durable);
  WorkDirectory(const WorkDirectory&) = delete;
  /// Removes the directory if it is empty.
  ~WorkDirectory();

  const Path& path() const { return path_; }
  Step step(const std::string& name, const std::vector<std::string>& recipe);
  /// Removes the steps that have not been asked for, which are of other inputs or options.
  void drop_other_steps() const;
  int64_t bytes() const;
  void clear() const;

 private:
  Path path_;
  bool durable_;
  std::unique_ptr<LockFile> lock_;
  std::vector<Path> steps_;
};

/// 16 hex digits that stand for `recipe`.
std::string digest_of(const std::vector<std::string>& recipe);

}  // namespace hotrow
