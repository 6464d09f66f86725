#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/file.h"
#include "data/folders/partition.h"

namespace hotrow {

/// A table whose folder holds more files than the table has, so that only a log can tell which of
/// them count.
struct TableLog {
  Path folder;
  std::string description;  ///< "version 3 of the Delta table".
  /// By their paths within the folder.
  std::map<Path, std::vector<Partition>> files;
  /// All that the table has now, of which an older file may lack some. Empty if the log has none.
  std::vector<std::string> columns;
  /// Why the log is of no use, if it is not. The folder is then read as a plain one.
  std::string flaw;
};

/// Null for a plain folder. Throws for a table that cannot be read, with the way to export it.
std::shared_ptr<const TableLog> read_table_log(const Path& folder);

/// The latest version.
TableLog read_delta_log(const Path& folder);

}  // namespace hotrow
