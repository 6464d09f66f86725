#pragma once

#include <string>
#include <vector>

#include "base/file.h"

namespace hotrow {

/// The files that `patterns` name, pattern by pattern. Each is a file, a directory (its regular
/// files, hidden ones and markers such as _SUCCESS aside) or a glob; a name that exists is never
/// read as a glob. Files that one pattern finds come in natural order: day_2 before day_10. Throws
/// if a pattern finds nothing.
std::vector<Path> expand_paths(const std::vector<std::string>& patterns);

}  // namespace hotrow
