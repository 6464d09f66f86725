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

/// Gets an id with the latest time of its rows, which is -infinity where they have none.
using IdSink = std::function<void(const CountedId& id, double last_time)>;

/// Counts ids exactly, in one pass and bounded memory. `sink` gets each but the missing id once,
/// feature after feature and otherwise in any order.
void count_ids(const Dataset& data, const RankingOptions& options, const IdSink& sink);

/// The commonest of those that are not among each feature's `known` ones. `sink` gets all.
IdRanking rank_ids(const Dataset& data, const RankingOptions& options,
                   std::span<const std::vector<int64_t>> known = {}, const IdSink& sink = {});

/// Cuts them down to the first `most` in the order of a ranking, and if it `sorts` puts them in it.
void keep_commonest(std::vector<CountedId>& ids, int64_t most, bool sorts);

}  // namespace hotrow
