#pragma once

#include "base/partial_path.h"

namespace hotrow {

/// A directory that appears under its name whole, on commit(), or not at all. Any number of threads
/// and processes may write one name at once, and the last to commit stays.
class AtomicDirectory {
 public:
  /// Also removes what killed runs left beside `path`, which can be as large as the tables.
  explicit AtomicDirectory(const Path& path);

  const Path& partial() const { return partial_.path(); }
  /// Takes the place of any directory that is there, and returns once that is on the disk.
  void commit();
  /// The same, but it returns false if a directory with files in it is there.
  bool commit_if_free();

 private:
  Path path_;
  PartialDirectory partial_;
};

/// Takes a directory's name away first, so that a kill never leaves a part of it under that name.
/// It need not exist.
void remove_whole_directory(const Path& path);

}  // namespace hotrow
