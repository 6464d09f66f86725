#pragma once

#include <span>

#include "backend/memory_pool.h"

namespace hotrow {

/// The exact search for the items with the highest products with a query, in fp32. Beside the
/// items' vectors, its memory depends only on the queries of one call.
class ItemSearch {
 public:
  /// Items are numbered from 0.
  struct Queries {
    std::vector<float> vectors;
    /// The items that each one leaves out, as in RankItems.
    std::vector<uint32_t> hidden_offsets = {0}, hidden;
    std::vector<float> bars;  ///< None, or one each.

    void add(std::span<const float> vector, std::span<const uint32_t> ascending_hidden) {
      vectors.insert(vectors.end(), vector.begin(), vector.end());
      hidden.insert(hidden.end(), ascending_hidden.begin(), ascending_hidden.end());
      hidden_offsets.push_back(hidden.size());
    }
    /// Whether more would take much memory, with `count` results each, and gain no speed.
    bool is_full(int64_t count) const {
      return size() >= 1024 || size() * count + std::ssize(hidden) >= 1 << 22;
    }
    int64_t size() const { return std::ssize(hidden_offsets) - 1; }
  };

  struct Results {
    /// For each query, the best first. Fewer than were asked for if there are no more.
    std::vector<std::vector<ScoredItem>> best;
    std::vector<uint32_t> reached;  ///< The items that score at least each one's bar.
  };

  /// `items` is [items, dim].
  ItemSearch(Backend& backend, std::span<const float> items, int64_t dim);
  /// Another thread's search among the same items. `other` must outlive it.
  ItemSearch(Backend& backend, const ItemSearch& other)
      : ItemSearch(backend, {}, other.items_.cols) {
    items_ = other.items_;
  }

  Results find(const Queries& queries, int64_t count);

 private:
  std::unique_ptr<Stream> stream_;
  MemoryPool pool_;
  Matrix items_, scores_;
  Scratch vectors_, offsets_, hidden_, bars_, reached_, best_;
};

}  // namespace hotrow
