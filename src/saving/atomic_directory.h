#pragma once

#include "base/file.h"

namespace hotrow {

/// A directory that appears under its name whole, on commit(), or not at all.
class AtomicDirectory {
 public:
  /// Also removes what killed runs left beside `path`, which can be as large as the tables.
  explicit AtomicDirectory(Path path);
  AtomicDirectory(const AtomicDirectory&) = delete;
  ~AtomicDirectory();

  const Path& partial() const { return partial_; }
  /// Takes the place of any directory that is there, and returns once that is on the disk.
  void commit();

 private:
  Path path_;
  Path partial_;
};

/// Takes a directory's name away first, so that a kill never leaves a part of it under that name.
void remove_whole_directory(const Path& path);

}  // namespace hotrow
