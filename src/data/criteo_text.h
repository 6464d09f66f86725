#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "base/file.h"
#include "data/dataset.h"

namespace hotrow {

/// The rows of raw Criteo TSV files, in order. They are parsed once, on all threads and in bounded
/// memory, into a nameless file in `cache_dir` that lasts as long as the data set.
///
/// Files may be pipes. `progress` is called on the caller's thread; `bytes_total` is 0 where a pipe
/// hides it. The first malformed line throws a DataError.
std::unique_ptr<Dataset> open_criteo_text(
    const std::vector<Path>& files, const Path& cache_dir,
    const std::function<void(int64_t bytes_done, int64_t bytes_total)>& progress = {});

}  // namespace hotrow
