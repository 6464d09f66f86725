#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/file.h"
#include "data/folders/partition.h"

namespace hotrow {

struct TableLog;

struct FoundFile {
  Path path;
  std::vector<Partition> partitions;
  std::shared_ptr<const TableLog> log;  ///< Of the table that it is a part of, if that has one.
};

struct FoundFiles {
  std::vector<FoundFile> files;
  std::vector<std::string> notes;  ///< Lines for the user on what was read and left out.

  std::vector<Path> paths() const;
  /// Takes out files that have no rows, and perhaps no header, unless all are like that.
  void drop_empty();
};

/// The files that `patterns` name, pattern by pattern. Each is a file, a directory or a glob; a
/// name that exists is never read as a glob. Files that one pattern finds come in natural order:
/// day_2 before day_10. Throws if a pattern matches nothing, or no file is left.
///
/// A directory stands for its files and its `key=value` folders, or if it has neither for all that
/// is below it. Of a table with a log, only the files of its latest version are found. A pattern
/// for which `stays_whole` holds is given back as it is.
FoundFiles find_files(const std::vector<std::string>& patterns,
                      const std::function<bool(const Path&)>& stays_whole = nullptr);

/// A directory's own files but for bookkeeping, for a layout that knows their names.
std::vector<Path> files_in(const Path& directory);

}  // namespace hotrow
