#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "base/file.h"
#include "data/dataset.h"

namespace hotrow {

/// Raw Criteo TSV files, parsed into a nameless file that vanishes with its last reader.
struct ParsedText {
  File cache;
  std::string description;
};

using ParseProgress = std::function<void(int64_t bytes_done, int64_t bytes_total)>;

/// Parses the files in order, on all threads and in bounded memory.
///
/// Files may be pipes. `progress` is called on the caller's thread; `bytes_total` is 0 where a pipe
/// hides it. The first malformed line throws a DataError.
ParsedText parse_criteo_text(const std::vector<Path>& files, const Path& cache_dir,
                             const ParseProgress& progress = {});

std::unique_ptr<Dataset> open_parsed_text(const ParsedText& text);

inline std::unique_ptr<Dataset> open_criteo_text(const std::vector<Path>& files,
                                                 const Path& cache_dir,
                                                 const ParseProgress& progress = {}) {
  return open_parsed_text(parse_criteo_text(files, cache_dir, progress));
}

}  // namespace hotrow
