#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "data/bad_rows.h"
#include "data/dataset.h"
#include "data/input_stream.h"

namespace hotrow {

/// Whether text that starts so, once unpacked, is in Criteo's layout and not a user's own table:
/// with no header or with Criteo's, and with rows that mostly look like Criteo's. 64 KiB is plenty.
bool is_criteo_text(std::string_view first_bytes);

struct CriteoTextOptions {
  BadRows* bad_rows = nullptr;  ///< With none, the first bad row throws.
  bool needs_labels = true;     ///< If not, a row without one reads as label 0.
};

/// Raw Criteo text files, parsed into a nameless file that vanishes with its last reader.
struct ParsedText {
  File cache;
  std::string description;
};

using ParseProgress = std::function<void(int64_t bytes_done, int64_t bytes_total)>;

/// Parses the files in order, on all threads and in bounded memory. To stream their rows instead,
/// see CriteoTextReader.
///
/// Files may be pipes, and packed with gzip or zstd. `first`, if given, is files[0] already open,
/// as a pipe that was peeked at must be. `progress` is called on the caller's thread, with bytes as
/// stored; `bytes_total` is 0 where a pipe hides it.
ParsedText parse_criteo_text(const std::vector<Path>& files, const Path& cache_dir,
                             const ParseProgress& progress = {},
                             const CriteoTextOptions& options = {},
                             std::optional<InputStream> first = {});

std::unique_ptr<Dataset> open_parsed_text(const ParsedText& text);

inline std::unique_ptr<Dataset> open_criteo_text(const std::vector<Path>& files,
                                                 const Path& cache_dir,
                                                 const ParseProgress& progress = {},
                                                 const CriteoTextOptions& options = {}) {
  return open_parsed_text(parse_criteo_text(files, cache_dir, progress, options));
}

}  // namespace hotrow
