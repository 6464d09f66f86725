#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "data/criteo/mapped_split.h"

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

/// Its bags have the sizes that a record of `hotrow prepare` gives. Without one, the file's size
/// and first rows tell whether they have `multi_hot_sizes` or one id each. If neither fits, the
/// error gives `remedy`, or else that of `hotrow train`.
ShardRange open_raw_records(const Path& path, std::vector<int64_t> multi_hot_sizes,
                            std::string_view remedy = "");

/// label.bin, numerical.bin, and cat_0.bin to cat_25.bin.
ShardRange open_split_binary(const Path& directory);

}  // namespace hotrow
