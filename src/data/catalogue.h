#pragma once

#include "data/batch.h"

namespace hotrow {

/// All items that a next-item model knows, by their rows in the item's table, which is feature 0.
class Catalogue {
 public:
  /// The rows before it are those of missing and unknown ids.
  static constexpr int64_t kFirstItem = 2;

  /// `features` has a row for each of `counts`, whose ids are table rows, or no rows if items have
  /// no features. `counts` are each item's training events.
  Catalogue(std::vector<int64_t> counts, Batch features);

  int64_t end_item() const { return std::ssize(counts_); }
  const std::vector<int64_t>& counts() const { return counts_; }
  const Batch& features() const { return features_; }
  /// Those that have training events, most first.
  std::vector<int64_t> by_popularity() const;

  /// Whether the item's own embedding counts beside its features. Training hides it now and then,
  /// so that the features alone can stand for an item that has no events.
  bool uses_id(int64_t item, const ItemChoice& choice) const;

  /// Gives a training batch `count` candidates: all items with events if there are no more than
  /// that, and otherwise a sample.
  void draw(RandomKey key, int64_t count, ItemChoice& choice) const;
  /// For any other batch, whose ids are mapped. Items that it does not know leave the histories.
  void prepare_to_score(Batch& batch) const;
  /// The same, with block number `block` of `count` items as the candidates.
  void offer_block(int64_t block, int64_t count, Batch& batch) const;
  int64_t blocks(int64_t count) const { return ceil_div(end_item() - kFirstItem, count); }

 private:
  std::vector<int64_t> counts_;
  Batch features_;
  std::vector<int64_t> trained_;  ///< The items that have events.
  std::vector<double> chances_;   ///< That a draw gives one of those up to each.
};

}  // namespace hotrow
