#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "base/file.h"
#include "data/criteo/criteo_npy.h"
#include "data/dataset.h"

// Prepared Criteo data in the reference pipelines' layouts, which docs/guides/prepare.md describes.
// Sizes are checked on opening and values as they are read, so Dataset::read may throw a DataError.

namespace hotrow {

using RowProgress = std::function<void(int64_t rows_done, int64_t rows_total)>;

/// Decodes Parquet into a nameless file in `cache_dir`. Calls `progress` on one thread at a time.
using CacheMaker = std::function<File(const Path& cache_dir, const RowProgress& progress)>;

struct LayoutOptions {
  /// The bag sizes that raw records may have: they do not store them. May be empty.
  std::vector<int64_t> multi_hot_sizes;
  /// Returns what `make` returns, in this process or in another whose cache it shares.
  std::function<File(const CacheMaker& make)> provide_cache = [](const CacheMaker& make) {
    return make(std::filesystem::temp_directory_path(), [](int64_t, int64_t) {});
  };
  /// For raw records of other sizes, where --multi_hot_sizes cannot be given.
  std::string sizes_remedy;
};

/// Opens train, validation and test, each a split-binary directory, a directory of Parquet files or
/// raw records in NAME_data.bin. `path` is the directory that holds them, or the first of them.
/// A split that is absent is null, but train is required.
Splits open_binary_path(const Path& path, const LayoutOptions& options);

/// What open_binary_path would read for training.
Path training_split_of(const Path& binary_path);

/// Whether `path` is a .bin file or a split-binary directory.
bool is_criteo_binary(const Path& path);

/// Such paths, end to end.
std::unique_ptr<Dataset> open_criteo_binary(const std::vector<Path>& paths,
                                            const LayoutOptions& options);

/// One split of a directory in any of the layouts.
std::unique_ptr<Dataset> open_split_of(const Path& directory, Split split,
                                       const LayoutOptions& options);

/// The rows that one file or split-binary directory of any layout belongs to. Null for text.
std::unique_ptr<Dataset> open_prepared_file(const Path& path, const LayoutOptions& options);

/// Whether `split` holds raw records whose bags are expanded already. Reads only the first rows.
bool holds_expanded_bags(const Path& split, const LayoutOptions& options);

}  // namespace hotrow
