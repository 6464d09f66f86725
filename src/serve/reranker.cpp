#include "serve/reranker.h"

#include "base/text.h"

namespace hotrow {
namespace {

ScorerOptions ranker_options(const Path& model, ScorerOptions options,
                             const std::vector<std::string>& later) {
  const Columns columns =
      StartingPoint::of_model(model, false).manifest()->columns.value_or(Columns{});
  std::ranges::copy(later, std::back_inserter(options.events));
  if (!columns.keeps_events()) options.events.clear();
  if (!columns.has(Source::kUserData)) options.users.clear();
  if (!columns.has(Source::kItemData)) options.items.clear();
  return options;
}

/// A ranker that was not told its user and its item may have them as plain features.
Columns with_keys(const Scorer& ranker, const Columns& log) {
  Columns columns = ranker.manifest().columns.value_or(Columns{});
  if (columns.user.name.empty()) columns.user = log.user;
  if (columns.item.name.empty()) columns.item = log.item;
  const auto is_category = [&](const Column& key) {
    const auto slot = columns.slot_of(key.name);
    return !slot || columns.used[*slot].role == Role::kCategory;
  };
  const bool has_item = columns.slot_of(columns.item.name) || columns.has(Source::kItemData);
  if (ranker.labels().size() == 0 || !has_item || !is_category(columns.user) ||
      !is_category(columns.item)) {
    throw OptionError(
        "--ranker needs a model of a label, with the user and the item as categories. Train one "
        "with --user_column {} --item_column {}.",
        list_names({log.user.name}), list_names({log.item.name}));
  }
  if (ranker.labels()[0].outputs() > 1)
    throw OptionError(
        "The first label of --ranker has classes, which give no order. Train it with another label "
        "first.");
  return columns;
}

}  // namespace

Reranker::Reranker(const Path& model, ScorerOptions options, const std::vector<std::string>& later,
                   const Recommender& recommender, Console& console)
    : recommender_(recommender),
      scorer_(model, ranker_options(model, std::move(options), later)),
      features_(with_keys(scorer_, recommender.columns()), scorer_.events()) {
  for (const std::string& note : scorer_.notes()) console.say("Note: {}", note);
  const Columns& columns = features_.columns;
  std::vector<std::string> unknown;
  for (const Column& column : columns.used) {
    if (column.is_sparse() && column.source == Source::kRow && column.name != columns.user.name &&
        column.name != columns.item.name)
      unknown.push_back(column.name);
  }
  if (unknown.empty()) return;
  console.warn(fmt::format(
      "the ranker also reads {}, which a candidate does not have, so it scores them as missing. "
      "For "
      "reranking, train it on the user, the item, --history, --user_data and --item_data alone.",
      list_names(unknown)));
}

void Reranker::rerank(int64_t user, int64_t top, std::vector<ScoredItem>& candidates) {
  if (candidates.empty()) return;
  std::vector<UserAndItem> keys(candidates.size());
  std::ranges::transform(candidates, keys.begin(), [&](const ScoredItem& one) {
    return UserAndItem{user, recommender_.items()[one.item]};
  });
  Batch batch;
  features_.fill(keys, batch);
  batch.labels.clear();
  if (scorer_.statistics()) scorer_.statistics()->add_inputs(batch);
  scorer_.ids().apply(batch);
  const auto slot = features_.columns.slot_of(features_.columns.item.name);
  const SideTable* table = scorer_.events().items.get();
  unknown_items_ += std::ranges::count_if(keys, [&](const UserAndItem& key) {
    const bool has_row = slot && scorer_.ids().row_of(*slot, key.item) != IdMap::kRareRow;
    return !has_row && (table == nullptr || !table->rows.contains(key.item));
  });
  const std::vector<float> outputs = session_.logits(batch, rows_scored_);
  for (int64_t at = 0; ScoredItem & one : candidates) {
    double prediction = 0;
    scorer_.labels()[0].predict(&outputs[std::exchange(at, at + scorer_.labels().outputs())],
                                &prediction);
    one.score = static_cast<float>(prediction);
  }
  // Candidates that the ranker cannot tell apart keep their order.
  std::ranges::stable_sort(candidates, std::greater(), &ScoredItem::score);
  candidates.resize(std::min(top, std::ssize(candidates)));
}

void Reranker::note_unknown_items(Console& console) const {
  if (2 * unknown_items_ <= rows_scored_) return;
  console.warn(fmt::format(
      "the ranker has neither an embedding nor a row of --item_data for {:.0f}% of the candidates, "
      "so it can hardly order them. "
      "Check that both models were trained on the same items, with ids that are written alike.",
      100.0 * unknown_items_ / rows_scored_));
}

}  // namespace hotrow
