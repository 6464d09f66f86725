#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "base/file.h"
#include "data/dataset.h"

namespace hotrow {

struct CountedId {
  int64_t id = 0;
  int64_t count = 0;
  int64_t feature = 0;
};

struct RankingOptions {
  int64_t min_count = 1;
  int64_t most_ids = std::numeric_limits<int64_t>::max();
  /// Counts beyond this much memory go through a file in `directory`, with the same result.
  int64_t counting_bytes = int64_t{1} << 30;
  Path directory = ".";
  /// Called between pieces of the work. It may throw.
  std::function<void()> pause = [] {};
  std::vector<int64_t> skipped_features;
};

struct IdRanking {
  /// Over all features: the commonest first, and ties by id, then by feature.
  std::vector<CountedId> ids;
  int64_t distinct = 0;     ///< All that were counted, whether ranked or not.
  int64_t eligible = 0;     ///< Those seen min_count times.
  int64_t occurrences = 0;  ///< The sum of all counts.
};

/// Counts ids exactly, in one pass and bounded memory. It passes over the missing id, and over each
/// feature's `known` ones.
IdRanking rank_ids(const Dataset& data, const RankingOptions& options,
                   std::span<const std::vector<int64_t>> known = {});

}  // namespace hotrow
