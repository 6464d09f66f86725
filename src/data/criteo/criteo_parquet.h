#pragma once

#include <vector>

#include "base/file.h"
#include "data/criteo/criteo_layouts.h"

namespace hotrow {

/// Decodes Parquet files as NVTabular leaves them (transformed, with no nulls) into RawRecords in a
/// nameless file, on all threads and in bounded memory. Columns are found by name.
File cache_criteo_parquet(const std::vector<Path>& files, const Path& cache_dir,
                          const RowProgress& progress);

}  // namespace hotrow
