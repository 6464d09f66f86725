#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include <algorithm>
#include "base/random.h"

namespace hotrow {

/// An id that the input left empty.
constexpr int64_t kMissingId = std::numeric_limits<int64_t>::min();

/// Buckets and calendar parts have the ids from here on, which no cell's id can equal.
constexpr int64_t kFirstDerivedId = kMissingId + 1;
constexpr int64_t kDerivedIds = 1 << 16;
constexpr int64_t kFirstCellId = kFirstDerivedId + kDerivedIds;

class Catalogue;

/// What a next-item model chooses among for one batch. Items are rows of the item's table.
struct ItemChoice {
  const Catalogue* catalogue = nullptr;
  /// The item after each row's history. A Dataset gives its id, as it does those of the bags.
  std::vector<int64_t> next_items;
  std::vector<int64_t> candidates;  ///< Ascending, and then perhaps kNoItem.
  std::vector<float> corrections;   ///< In training, what is added to each candidate's logit.
  bool hides_seen = false;          ///< Whether a step's softmax leaves out the items before it.
  std::optional<RandomKey> id_dropout;  ///< Picks the items that go by their features alone.

  static constexpr int64_t kNoItem = -1;
};

/// How many of something one rank's slice of a batch has, beside the other ranks' slices.
struct RankShare {
  int64_t before = 0;  ///< On the lower ranks.
  int64_t most = 0;    ///< On any rank.
  int64_t all = 0;
};

/// Rows of a data set in host memory. Refilling one allocates only when it grows.
struct Batch {
  int64_t rows = 0;
  std::vector<float> dense;   ///< [rows, dense features], finite and already transformed.
  std::vector<float> labels;  ///< [rows, labels], scaled. NaN where a row lacks one.
  /// Bags lie feature after feature: with k = feature * rows + row, a bag is
  /// ids[offsets[k], offsets[k + 1]). A bag may be empty.
  std::vector<uint32_t> offsets;
  /// Ids as the input has them. An IdMap turns them into table rows, in place.
  std::vector<int64_t> ids;
  std::vector<float> weights;   ///< Of each row's loss, [rows]. Empty where all are 1.
  std::vector<int64_t> groups;  ///< For grouped metrics, [rows]. Empty where there are none.
  std::vector<double> times;    ///< Of the --time_column, [rows]. Empty where there is none.
  ItemChoice choice;
  /// Among several ranks: by feature, the shares of the ids of each history. -1 has those of the
  /// rows.
  std::map<int64_t, RankShare> shares;

  /// By feature, whether every row is known to have the first row's bag. Empty if none is.
  std::vector<bool> repeats;

  /// Those whose bags have to be looked at.
  int64_t distinct_rows(int64_t feature) const {
    return !repeats.empty() && repeats[feature] && rows > 0 ? 1 : rows;
  }
  RankShare share_of(int64_t feature) const {
    if (!shares.empty()) return shares.at(feature);
    const int64_t own = feature < 0 ? rows : id_count(feature);
    return {0, own, own};
  }
  std::span<const int64_t> bag(int64_t feature, int64_t row) const {
    return {ids.data() + offsets[feature * rows + row],
            ids.data() + offsets[feature * rows + row + 1]};
  }
  int64_t id_count(int64_t feature) const {
    return offsets[(feature + 1) * rows] - offsets[feature * rows];
  }
  std::span<int64_t> ids_of(int64_t feature) {
    return {ids.data() + offsets[feature * rows], ids.data() + offsets[(feature + 1) * rows]};
  }
};

/// Fills `ids` with copies of its first `count`.
inline void repeat_start(std::span<int64_t> ids, size_t count) {
  for (size_t done = count; done < ids.size(); done *= 2)
    std::copy_n(ids.begin(), std::min(done, ids.size() - done), ids.begin() + done);
}

}  // namespace hotrow
