#pragma once

#include <vector>

#include "base/file.h"

namespace hotrow {

/// Writes one HTML page on the runs that have these --output_dir, which may still be going.
void write_report(const std::vector<Path>& directories, const Path& output, bool overwrite);

}  // namespace hotrow
