#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/lock_file.h"

// What is being written lies beside its place as NAME.partial-TOKEN, under a lock. The lock ends
// with its process, so the next writer in that directory can tell what was left by a kill, and
// removes it.

namespace hotrow {

/// A new, locked file beside `path`. The caller renames or removes it.
File create_partial_file(const Path& path);

/// A name for a directory beside `path`. Whatever has that name is removed with this object.
class PartialDirectory {
 public:
  /// Creates the parents of `path`, but not the directory itself.
  explicit PartialDirectory(const Path& path);
  /// For files that never get a place of their own. It does create the directory.
  static std::unique_ptr<PartialDirectory> temporary(const Path& parent);
  PartialDirectory(const PartialDirectory&) = delete;
  ~PartialDirectory();

  const Path& path() const { return path_; }
  /// A name for the old directory while a new one takes its place. If none does, even through a
  /// kill, it is put back.
  Path replaced() const;

 private:
  Path path_;
  std::unique_ptr<LockFile> lock_;
};

/// Where a directory lies if it is missing because it is being replaced.
std::optional<Path> find_replaced(const Path& directory);

/// Removes what killed writers left in `directory`, as far as it can. `own_names` is a regular
/// expression for the names there that nobody but the caller writes.
void remove_leftovers(const Path& directory, const std::string& own_names = "");

}  // namespace hotrow
