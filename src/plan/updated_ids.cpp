#include "plan/updated_ids.h"

#include <absl/container/flat_hash_set.h>

namespace hotrow {

IdMap vocabularies_for(const IdMap& saved, const Columns& before, const Columns& now) {
  std::vector<std::vector<int64_t>> ids;
  IdMap::Texts texts;
  for (const Column& column : now.used) {
    if (!column.is_sparse()) break;
    std::vector<int64_t>& own = ids.emplace_back();
    std::vector<std::string>& own_texts = texts.emplace_back();
    const Column* twin = before.twin_of(column);
    if (twin == nullptr) continue;
    own = saved.vocabularies()[twin - before.used.data()];
    if (!saved.texts().empty()) own_texts = saved.texts()[twin - before.used.data()];
    if (column.transform.edges == twin->transform.edges) continue;
    const absl::flat_hash_set<int64_t> known(own.begin(), own.end());
    std::ranges::copy_if(column.transform.bucket_ids(), std::back_inserter(own),
                         [&](int64_t id) { return !known.contains(id); });
  }
  IdMap map = IdMap::from_vocabularies(std::move(ids));
  map.texts() = std::move(texts);
  return map;
}

void count_into_ledger(const Dataset* rows, Inputs& inputs, const RankingOptions& limits) {
  if (rows == nullptr) return;
  inputs.ledger->add(inputs.clock, limits.min_count, limits.most_ids,
                     [&](const IdSink& sink) { count_ids(*rows, limits, sink); });
}

void count_update(const TableSources& sources, const Settings& settings,
                  const RankingOptions& limits) {
  Inputs& inputs = *sources.inputs;
  IdLedger& ledger = *inputs.ledger;
  // A model without counts or times starts its clocks now. A next-item model's events decide alone.
  const bool has_clock = inputs.clock.is_known() && !settings.model.predicts_next_item();
  const double start = has_clock ? inputs.clock.first() : IdUse().last_time;
  for (int64_t feature = 0; IdLedger::Uses & uses : ledger.uses()) {
    for (const int64_t id : sources.saved_ids->vocabularies()[feature++])
      uses.try_emplace(id, IdUse{settings.min_count, static_cast<float>(settings.min_count)});
    for (auto& [id, use] : uses) use.last_time = std::isinf(use.last_time) ? start : use.last_time;
  }
  ledger.age();
  count_into_ledger(sources.train, inputs, limits);
  count_into_ledger(held_out_rows(inputs, settings), inputs, limits);
  if (settings.data.forget_after && inputs.clock.is_known())
    ledger.forget(inputs.clock.now() - *settings.data.forget_after);
}

IdRanking waiting_ids(const IdLedger& ledger, const IdMap& known, int64_t min_count) {
  IdRanking ranking;
  for (int64_t feature = 0; feature < std::ssize(ledger.uses()); ++feature) {
    for (const auto& [id, use] : ledger.uses()[feature]) {
      // The text of an id comes with its rows.
      if (use.is_in_this_run && use.count >= min_count &&
          known.row_of(feature, id) == IdMap::kRareRow)
        ranking.ids.push_back({id, use.count, feature});
    }
  }
  keep_commonest(ranking.ids, ranking.eligible = std::ssize(ranking.ids), true);
  return ranking;
}

IdMap ids_that_fit(const IdMap& ids, const IdLedger& ledger, const Shrinker& shrinker) {
  const IdMap buckets =
      ids.filtered([](int64_t /*feature*/, int64_t id) { return id < kFirstCellId; });
  std::vector<CountedId> ranked = ledger.by_recent_use([&](int64_t feature, int64_t id) {
    return id >= kFirstCellId && ids.row_of(feature, id) != IdMap::kRareRow;
  });
  ranked.resize(shrinker.ids_that_fit(buckets.table_rows(), ranked));
  const IdMap fitting = buckets.extended(ranked);
  return ids.filtered(
      [&](int64_t feature, int64_t id) { return fitting.row_of(feature, id) != IdMap::kRareRow; });
}

}  // namespace hotrow
