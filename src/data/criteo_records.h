#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "data/mapped_split.h"

// The layouts without a header: HugeCTR's raw records, and the same values a column to a file.

namespace hotrow {

/// A raw record with one id for each feature.
struct RawRecord {
  int32_t label;
  std::array<float, kCriteoDense> dense;
  std::array<uint32_t, kCriteoSparse> ids;
};

/// Raw records whose bags have these sizes.
ShardRange map_raw_records(const File& file, const std::vector<int64_t>& bag_sizes);

/// Tells from the file's size and first rows whether its bags have `multi_hot_sizes` or one id
/// each. With no sizes given, a record of `hotrow prepare` beside the file may give them.
ShardRange open_raw_records(const Path& path, std::vector<int64_t> multi_hot_sizes);

/// label.bin, numerical.bin, and cat_0.bin to cat_25.bin.
ShardRange open_split_binary(const Path& directory);

}  // namespace hotrow
