#pragma once

#include "base/console.h"
#include "model/next_item_judge.h"
#include "serve/id_column.h"
#include "serve/scorer.h"

namespace hotrow {

/// Some items for one user or one item, the best first. Items are numbered as in
/// Recommender::items().
struct Recommendation {
  std::vector<ScoredItem> items;
  bool is_popular =
      false;  ///< For a user with no history. The scores are then shares of all events.
};

/// A next-item model, with the vectors of all its items. One thread uses it at a time.
class Recommender {
 public:
  /// Gets the number of each user or item that was asked about, in order, with its result.
  using Sink = absl::FunctionRef<void(int64_t number, Recommendation)>;

  /// What grows with the items. The recommenders of one Scorer can share it.
  struct Items {
    explicit Items(const Scorer& scorer);

    Features features;
    IdMap ids;
    Catalogue catalogue;
    std::vector<float> vectors;
    std::vector<ScoredItem> popular;
    ForkSafeMutex uploading;
    std::optional<ItemSearch> search;  ///< Only its items are used. It is made on first need.
  };

  /// The session must outlive it. Throws an OptionError for a ranker.
  explicit Recommender(ScoringSession& session, std::shared_ptr<Items> shared = nullptr);

  const std::shared_ptr<Items>& shared_items() const { return shared_; }

  const Scorer& scorer() const { return session_.scorer(); }
  const Columns& columns() const { return features_.columns; }
  /// With any that only the scorer's --item_data has.
  const IdMap& ids() const { return ids_; }
  const std::vector<int64_t>& items() const { return ids_.vocabularies().front(); }
  /// Those as the training data had them.
  IdColumn item_column() const;
  /// Negative for one that the model does not know.
  int64_t item_of(int64_t id) const { return ids_.row_of(0, id) - Catalogue::kFirstItem; }
  /// [items, dim], each of length 1.
  const std::vector<float>& item_vectors() const { return vectors_; }
  /// The same before they get that length, as a history's steps have them.
  std::vector<float> item_inputs() { return of_all_items(scorer().graph().next_item()->items); }
  /// [users, dim]: what their features add to each step. The model must have some.
  std::vector<float> user_inputs(std::span<const int64_t> users);

  /// From now on only these items are given, or with nothing all.
  void allow(std::optional<std::vector<int64_t>> items);
  void recommend(std::vector<Window> users, int64_t top, bool excludes_seen, Sink sink);
  void find_similar(std::span<const int64_t> items, int64_t top, Sink sink);

  /// Predicts each user's last event in the files from those before it, there and in the model.
  Metrics evaluate(const std::vector<TableSource>& files, int64_t cutoff, bool skips_bad_rows,
                   Console& console);
  /// Predicts these windows' next items.
  Metrics evaluate(std::vector<Window> users, int64_t cutoff, Console& console);

 private:
  std::vector<float> of_all_items(Value value);
  /// Gives `visit` each window's number and its user's vector.
  void encode(const Windows& windows,
              absl::FunctionRef<void(int64_t, std::span<const float>)> visit);
  /// From items to their places among the allowed ones, leaving out the others.
  std::vector<uint32_t> among_allowed(std::vector<uint32_t> items) const;
  /// Empties `queries`.
  std::vector<std::vector<ScoredItem>> search(ItemSearch::Queries& queries, int64_t top);
  std::vector<ScoredItem> most_popular(int64_t top) const;

  ScoringSession& session_;
  std::shared_ptr<Items> shared_;
  const Features& features_ = shared_->features;
  const IdMap& ids_ = shared_->ids;
  const Catalogue& catalogue_ = shared_->catalogue;
  const std::vector<float>& vectors_ = shared_->vectors;
  int64_t dim_;
  std::optional<std::vector<int64_t>> allowed_;  ///< Ascending.
  std::optional<ItemSearch> search_;             ///< Among those. It is made on first need.
};

}  // namespace hotrow
