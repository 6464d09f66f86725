#pragma once

#include "features/events/windows.h"
#include "model/item_search.h"
#include "task/next_item.h"

namespace hotrow {

/// The items of a window's events that the catalogue has, numbered as an ItemSearch of it has them.
std::vector<uint32_t> seen_items(const Window& window, const IdMap& ids);

/// Ranks the whole catalogue for each window, and tallies where its next item came.
class NextItemJudge {
 public:
  /// `item_vectors` is [items of the catalogue, dim]. The references must outlive it.
  NextItemJudge(Backend& backend, std::vector<float> item_vectors, const Catalogue& catalogue,
                const IdMap& ids, int64_t cutoff, bool excludes_seen);

  void add(const Window& window, std::span<const float> user);
  /// Over all ranks. They all call it, once, and all get the result.
  Metrics metrics(Job& job);

 private:
  struct Waiting {
    bool is_known, is_repeat;
    int64_t popular_rank;
  };

  void search();

  std::vector<float> items_;
  int64_t dim_;
  const IdMap& ids_;
  int64_t cutoff_;
  bool excludes_seen_;
  std::vector<int64_t> popular_ranks_;  ///< By item, with nothing left out. 0 without events.
  ItemSearch search_;
  NextItemTally tally_;
  ItemSearch::Queries queries_;
  std::vector<Waiting> waiting_;
};

}  // namespace hotrow
