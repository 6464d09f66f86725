#include "features/updates/carried_statistics.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>
#include <numeric>

namespace hotrow {
namespace {

constexpr int64_t kGone = -1;

struct Renumbering {
  std::vector<int64_t> features, labels;  ///< The new number of each, or kGone.
  size_t feature_count = 0;
  /// The new id for one of a feature, which has its old number. Nothing drops it.
  std::function<std::optional<int64_t>(int64_t feature, int64_t id)> id_of;
};

/// By old slot, the new one or kGone. The slots of the missing and of unknown ids stay.
using SlotMoves = std::vector<int64_t>;

/// Appends the new ids to `kept`.
SlotMoves move_slots(const std::vector<int64_t>& ids, std::vector<int64_t>& kept,
                     absl::FunctionRef<std::optional<int64_t>(int64_t)> new_id_of) {
  SlotMoves moves = {IdMap::kMissingRow, IdMap::kRareRow};
  absl::flat_hash_set<int64_t> taken;
  for (const int64_t id : ids) {
    const std::optional<int64_t> now = new_id_of(id);
    const bool stays = now && taken.insert(*now).second;
    moves.push_back(stays ? IdMap::kFirstIdRow + std::ssize(kept) : kGone);
    if (stays) kept.push_back(*now);
  }
  return moves;
}

IdStatistics renumbered(const IdStatistics& old, const Renumbering& change) {
  std::vector<std::vector<int64_t>> ids(change.feature_count), pairs, totals;
  IdMap::Texts texts(old.ids.texts().empty() ? 0 : ids.size());
  std::vector<SlotMoves> of_feature(change.features.size());
  for (int64_t feature = 0; feature < std::ssize(change.features); ++feature) {
    const int64_t now = change.features[feature];
    if (now == kGone) continue;
    of_feature[feature] = move_slots(old.ids.vocabularies()[feature], ids[now],
                                     [&](int64_t id) { return change.id_of(feature, id); });
    for (size_t place = 0; !texts.empty() && place < old.ids.texts()[feature].size(); ++place) {
      if (of_feature[feature][IdMap::kFirstIdRow + place] != kGone)
        texts[now].push_back(old.ids.texts()[feature][place]);
    }
  }

  StatisticsPlan plan;
  std::vector<int64_t> sums = {0};  // The places of the totals that stay.
  for (int64_t place = 1; StatisticTarget target : old.plan.targets) {
    target.label = change.labels[target.label];
    if (target.label != kGone) {
      plan.targets.push_back(target);
      sums.insert(sums.end(), {place, place + 1});
    }
    place += 2;
  }

  std::vector<SlotMoves> of_statistic(old.plan.statistics.size());
  for (int64_t number = 0; number < std::ssize(of_statistic); ++number) {
    const std::vector<StatisticKey>& keys = old.plan.statistics[number].keys;
    Statistic one = old.plan.statistics[number];
    for (StatisticKey& key : one.keys) key.feature = change.features[key.feature];
    if (std::ranges::count(one.keys, kGone, &StatisticKey::feature) > 0) continue;
    plan.statistics.push_back(std::move(one));
    const SlotMoves& last = of_feature[keys.back().feature];
    const SlotMoves& others = keys.size() > 2 ? of_statistic[old.plan.prefix_of(number)]
                                              : of_feature[keys.front().feature];
    const auto new_pair = [&](int64_t key) -> std::optional<int64_t> {
      const int64_t first = others.at(key >> 32), second = last.at(key & 0xFFFFFFFF);
      if (first == kGone || second == kGone) return std::nullopt;
      return IdStatistics::pair_key(first, second);
    };
    std::vector<int64_t>& own_pairs = pairs.emplace_back();
    of_statistic[number] =
        keys.size() == 1 ? last : move_slots(old.pairs.vocabularies()[number], own_pairs, new_pair);
    std::vector<int64_t>& own_totals = totals.emplace_back();
    for (int64_t slot = 0; slot < old.slots(number); ++slot) {
      if (of_statistic[number][slot] == kGone) continue;
      for (const int64_t sum : sums)
        own_totals.push_back(old.totals[number][slot * old.totals_width() + sum]);
    }
  }
  IdStatistics all{std::move(plan),
                   IdMap::from_vocabularies(std::move(ids)),
                   IdMap::from_vocabularies(std::move(pairs)),
                   std::move(totals),
                   old.least_count,
                   old.fingerprints};
  all.ids.texts() = std::move(texts);
  return all;
}

}  // namespace

std::optional<IdStatistics> statistics_for(const IdStatistics& saved, const Columns& before,
                                           const Columns& now) {
  Renumbering change{.feature_count = now.schema().sparse.size()};
  for (const Column& column : before.used) {
    const Column* twin = now.twin_of(column);
    const int64_t first = column.is_sparse() ? 0 : static_cast<int64_t>(change.feature_count);
    (column.is_sparse() ? change.features : change.labels)
        .push_back(twin == nullptr ? kGone : twin - now.used.data() - first);
  }
  change.id_of = [&](int64_t feature, int64_t id) {
    return before.used[feature].transform.id_in(now.used[change.features[feature]].transform, id);
  };
  IdStatistics all = renumbered(saved, change);
  if (all.plan.statistics.empty() || all.plan.targets.empty()) return std::nullopt;
  return all;
}

IdStatistics statistics_of_ids(const IdStatistics& all,
                               absl::FunctionRef<bool(int64_t, int64_t)> is_kept) {
  const size_t features = all.ids.vocabularies().size();
  const int64_t labels = std::ranges::max(all.plan.targets, {}, &StatisticTarget::label).label + 1;
  Renumbering change{std::vector<int64_t>(features), std::vector<int64_t>(labels), features,
                     [&](int64_t feature, int64_t id) {
                       return is_kept(feature, id) ? std::optional(id) : std::nullopt;
                     }};
  for (auto* numbers : {&change.features, &change.labels})
    std::iota(numbers->begin(), numbers->end(), 0);
  return renumbered(all, change);
}

std::vector<std::string> dense_input_names(const Schema& schema, const IdStatistics* statistics) {
  std::vector<std::string> names = schema.dense;
  if (statistics == nullptr) return names;
  for (const Statistic& one : statistics->plan.statistics) {
    std::string name;
    for (const StatisticKey& key : one.keys) name += '\n' + schema.sparse[key.feature];
    names.push_back(name);
    for (const StatisticTarget& target : statistics->plan.targets)
      names.push_back(fmt::format("{}\n\n{} {}", name, schema.labels[target.label], target.output));
  }
  return names;
}

}  // namespace hotrow
