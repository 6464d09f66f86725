#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>
#include "data/batch.h"
#include "data/dataset.h"
#include "features/id_ranking.h"

namespace hotrow {

/// Turns the ids of each sparse feature into rows of its table, which has under 2^32 rows.
class IdMap {
 public:
  /// The rows that every vocabulary starts with.
  static constexpr int64_t kMissingRow = 0;
  static constexpr int64_t kRareRow = 1;  ///< Ids that training saw too seldom, or never.
  static constexpr int64_t kFirstIdRow = 2;
  /// About how much host memory a vocabulary takes for each id.
  static constexpr int64_t kBytesPerId = 36;

  /// The id modulo the table's size, never negative. A missing id counts as 0, as in TorchRec.
  static IdMap modulo(std::vector<int64_t> table_rows);
  /// Gives these ids rows, in order, after this map's own, which keep their rows and texts.
  IdMap extended(std::span<const CountedId> added) const;
  /// Only the ids that pass, with their texts. They keep their order, and close up.
  IdMap filtered(absl::FunctionRef<bool(int64_t feature, int64_t id)> is_kept) const;
  /// Vocabularies with only the two shared rows.
  static IdMap without_ids(int64_t features);
  /// The map whose vocabularies() are `ids`.
  static IdMap from_vocabularies(std::vector<std::vector<int64_t>> ids);

  bool has_vocabularies() const { return !vocabularies_.empty(); }
  /// Each feature's ids in row order, from kFirstIdRow on.
  const std::vector<std::vector<int64_t>>& vocabularies() const { return vocabularies_; }
  const std::vector<int64_t>& table_rows() const { return table_rows_; }

  /// For each feature, the text that each of its vocabulary's ids is the hash of. It is empty for
  /// an id that is a number or a bucket, and there are none at all for Criteo's ids.
  using Texts = std::vector<std::vector<std::string>>;
  const Texts& texts() const { return texts_; }
  Texts& texts() { return texts_; }
  /// Needs vocabularies.
  int64_t row_of(int64_t feature, int64_t id) const {
    const auto& rows = rows_by_id_[owner_of(feature)];
    const auto found = rows.find(id);
    return found == rows.end() ? kRareRow : found->second;
  }
  /// From now on, the ids of a history get their rows as those of `owner` do.
  void share(int64_t history, int64_t owner) {
    for (int64_t feature = std::ssize(owners_); feature <= history; ++feature)
      owners_.push_back(feature);
    owners_[history] = owner;
  }
  int64_t owner_of(int64_t feature) const {
    return feature < std::ssize(owners_) ? owners_[feature] : feature;
  }

  /// Replaces the batch's ids with rows. Runs on the calling thread alone and does not allocate.
  void apply(Batch& batch) const;

 private:
  IdMap() = default;

  std::vector<int64_t> table_rows_;
  std::vector<std::vector<int64_t>> vocabularies_;
  std::vector<absl::flat_hash_map<int64_t, uint32_t>> rows_by_id_;
  Texts texts_;
  std::vector<int64_t> owners_;
};

}  // namespace hotrow
