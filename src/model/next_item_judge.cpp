#include "model/next_item_judge.h"

#include <numeric>

namespace hotrow {
namespace {

/// Scores this close are a tie, which counts against the next item. Its own score is summed here,
/// in another order than the search's.
constexpr double kTiedScores = 2e-6;

}  // namespace

std::vector<uint32_t> seen_items(const Window& window, const IdMap& ids) {
  std::vector<uint32_t> items;
  for (const Event& event : window.events) {
    if (const int64_t item = ids.row_of(0, event.item) - Catalogue::kFirstItem; item >= 0)
      items.push_back(item);
  }
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
  return items;
}

NextItemJudge::NextItemJudge(Backend& backend, std::vector<float> item_vectors,
                             const Catalogue& catalogue, const IdMap& ids, int64_t cutoff,
                             bool excludes_seen)
    : items_(std::move(item_vectors)),
      dim_(std::ssize(items_) / (catalogue.end_item() - Catalogue::kFirstItem)),
      ids_(ids),
      cutoff_(cutoff),
      excludes_seen_(excludes_seen),
      popular_ranks_(std::ssize(items_) / dim_),
      search_(backend, items_, dim_),
      tally_(cutoff, std::ssize(popular_ranks_)) {
  for (int64_t rank = 1; const int64_t item : catalogue.by_popularity())
    popular_ranks_[item - Catalogue::kFirstItem] = rank++;
}

void NextItemJudge::add(const Window& window, std::span<const float> user) {
  if (!std::ranges::all_of(user, [](float value) { return std::isfinite(value); }))
    throw Error(
        "A user's vector is not finite, since the model's weights are too large. Lower "
        "--learning_rate.");
  const int64_t next = ids_.row_of(0, window.next().item) - Catalogue::kFirstItem;
  std::vector<uint32_t> seen = excludes_seen_ ? seen_items(window, ids_) : std::vector<uint32_t>();
  const bool is_repeat = next >= 0 && std::erase(seen, next) > 0;
  const int64_t popular = next < 0 ? 0 : popular_ranks_[next];
  const auto is_ahead = [&](uint32_t item) {
    return popular_ranks_[item] > 0 && popular_ranks_[item] < popular;
  };
  waiting_.push_back({next >= 0, is_repeat, popular - std::ranges::count_if(seen, is_ahead)});
  const double score =
      next < 0 ? 0 : std::inner_product(user.begin(), user.end(), &items_[next * dim_], 0.0);
  queries_.bars.push_back(static_cast<float>(score - kTiedScores));
  queries_.add(user, seen);
  if (queries_.is_full(cutoff_)) search();
}

void NextItemJudge::search() {
  const ItemSearch::Results results = search_.find(std::exchange(queries_, {}), cutoff_);
  for (size_t query = 0;
       const auto& [is_known, is_repeat, popular_rank] : std::exchange(waiting_, {})) {
    tally_.add(is_known ? std::max<int64_t>(results.reached[query], 1) : 0, popular_rank,
               is_repeat);
    for (const ScoredItem& one : results.best[query++]) tally_.show(one.item);
  }
}

Metrics NextItemJudge::metrics(Job& job) {
  search();
  return tally_.metrics(job);
}

}  // namespace hotrow
