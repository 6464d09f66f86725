#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backend/batch_index.h"
#include "base/file.h"

// What the user asked of `hotrow prepare`. docs/guides/prepare.md describes each option.

namespace hotrow {

enum class PreparedLayout { kNpy, kNpz, kSplitBinary, kParquet, kRaw, kNvt };

constexpr auto names_of(PreparedLayout /*any*/) {
  return std::array{"npy", "npz", "split_binary", "parquet", "raw", "nvt"};
}

struct PrepareOptions {
  std::optional<Path> input_dir;
  std::vector<std::string> input_files;
  std::optional<bool> is_kaggle;
  bool skip_bad_rows = false;

  bool contiguous_ids = true;
  int64_t frequency_threshold = 0;
  std::optional<std::vector<int64_t>> table_rows;
  std::optional<std::vector<int64_t>> multi_hot_sizes;
  std::optional<MultiHotDistribution> multi_hot_distribution;

  bool shuffle = true;
  std::optional<int64_t> seed;
  std::optional<double> holdout;

  std::optional<Path> output_dir;
  PreparedLayout layout = PreparedLayout::kNpy;
  bool overwrite = false;

  std::optional<Path> temp_dir;
  std::optional<int64_t> memory_budget;
  std::optional<int64_t> threads;

  const char* layout_name() const { return names_of(layout).at(static_cast<size_t>(layout)); }
  /// Whether files are named after the inputs, rather than after the splits.
  bool writes_days() const {
    return layout == PreparedLayout::kNpy || layout == PreparedLayout::kNpz;
  }
};

}  // namespace hotrow
