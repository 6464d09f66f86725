#include "plan/table_sizes.h"

#include <fmt/format.h>

#include <numeric>

#include "base/text.h"
#include "inputs/host_parsing.h"
#include "plan/updated_ids.h"

namespace hotrow {
namespace {

struct Vocabularies {
  IdMap ids;
  std::string loss;    ///< On rank 0, what was left out for want of memory, if anything was.
  std::string change;  ///< On rank 0, what an update did to them.
};

/// Many rows that are each learned from a few samples make a model overfit, and id statistics have
/// what those samples tell. They do not cover lists, which therefore keep their rows.
void drop_rare_ids(IdRanking& ranking, const Dataset& train, const Settings& settings) {
  constexpr int64_t kHarmlessIds = 32;
  const std::vector<FeatureConfig>& features = settings.model.embedding.features;
  const int64_t min_count = settings.min_count_with_statistics;
  const auto is_rare = [&](const CountedId& id) {
    return id.count < min_count && id.id >= kFirstCellId;
  };
  std::vector<int64_t> rare(features.size());
  for (const CountedId& id : ranking.ids) rare[id.feature] += is_rare(id) ? 1 : 0;
  for (size_t feature = 0; feature < rare.size(); ++feature) {
    const bool is_list =
        features[feature].dense_inputs == 0 && train.bag_lengths(feature).longest > 1;
    if (is_list) rare[feature] = 0;
  }
  ranking.eligible -= std::erase_if(ranking.ids, [&](const CountedId& id) {
    return rare[id.feature] > kHarmlessIds && is_rare(id);
  });
}

RankingOptions limits_of(const TableSources& sources, const Settings& settings,
                         const Console& console) {
  RankingOptions limits = ranking_options(settings.data, settings.ranks, console);
  limits.min_count = settings.min_count;
  // A rare item that got a row for being in histories would give its own label away.
  if (!settings.model.predicts_next_item())
    limits.skipped_features = settings.model.embedding.histories();
  if (sources.shrinker != nullptr) limits.most_ids = sources.shrinker->most_rows();
  return limits;
}

IdLedger* ledger_of(const TableSources& sources) {
  return sources.inputs != nullptr && sources.inputs->ledger ? &*sources.inputs->ledger : nullptr;
}

int64_t count_lacking(const IdMap& ids, const IdMap& other) {
  int64_t count = 0;
  for (int64_t feature = 0; feature < std::ssize(ids.vocabularies()); ++feature) {
    count += std::ranges::count_if(ids.vocabularies()[feature], [&](int64_t id) {
      return other.row_of(feature, id) == IdMap::kRareRow;
    });
  }
  return count;
}

Vocabularies update_vocabularies(const TableSources& sources, const Settings& settings,
                                 const RankingOptions& limits) {
  count_update(sources, settings, limits);
  const IdLedger& ledger = *ledger_of(sources);
  const IdMap& saved = *sources.saved_ids;
  const IdMap kept = saved.filtered(
      [&](int64_t feature, int64_t id) { return ledger.find(feature, id) != nullptr; });
  IdRanking ranking = waiting_ids(ledger, kept, settings.min_count);
  if (sources.has_statistics) drop_rare_ids(ranking, *sources.train, settings);
  Vocabularies updated{kept.extended(ranking.ids)};
  if (sources.shrinker != nullptr) {
    const IdMap wanted =
        std::exchange(updated.ids, ids_that_fit(updated.ids, ledger, *sources.shrinker));
    if (const int64_t left_out = count_lacking(wanted, updated.ids); left_out > 0)
      updated.loss = fmt::format("no row for the {} ids that were used least recently",
                                 format_count(left_out));
  }
  updated.change = fmt::format("{} new ids get embedding rows, and {} old ids lose theirs.",
                               format_count(count_lacking(updated.ids, saved)),
                               format_count(count_lacking(saved, updated.ids)));
  const DataClock& clock = sources.inputs->clock;
  if (const auto after = settings.data.forget_after;
      after && clock.is_known() && *after < clock.now() - clock.first()) {
    updated.change += fmt::format(
        " Note: --forget_after is {} seconds, which is less than the new data spans. Days are "
        "written as 30d.",
        *after);
  }
  return updated;
}

/// Counts the ids, into the ledger too if there is one.
IdRanking rank_new_ids(const TableSources& sources, const Settings& settings,
                       const RankingOptions& limits, const IdMap& known) {
  IdLedger* ledger = ledger_of(sources);
  if (ledger == nullptr) return rank_ids(*sources.train, limits, known.vocabularies());
  IdRanking ranking;
  const DataClock& clock = sources.inputs->clock;
  ledger->add(clock, limits.min_count, limits.most_ids, [&](const IdSink& sink) {
    ranking = rank_ids(*sources.train, limits, known.vocabularies(), sink);
  });
  count_into_ledger(held_out_rows(*sources.inputs, settings), *sources.inputs, limits);
  return ranking;
}

Vocabularies count_vocabularies(const TableSources& sources, const Settings& settings,
                                const RankingOptions& limits) {
  const int64_t min_count = settings.min_count;
  const IdMap empty = IdMap::without_ids(std::ssize(sources.train->schema().sparse));
  const IdMap& known = sources.saved_ids ? *sources.saved_ids : empty;
  IdRanking ranking = rank_new_ids(sources, settings, limits, known);
  if (sources.has_statistics) drop_rare_ids(ranking, *sources.train, settings);
  std::vector<CountedId>& ids = ranking.ids;
  if (sources.shrinker != nullptr)
    ids.resize(sources.shrinker->ids_that_fit(known.table_rows(), ids));
  const bool replaces_modulo = !settings.fits_vocabularies && !sources.saved_ids;
  if (sources.shrinker == nullptr || (std::ssize(ids) == ranking.eligible && !replaces_modulo))
    return {known.extended(ids)};

  if (ids.empty() && ranking.eligible > 0 && sources.saved_ids) {
    return {known.extended(ids),
            fmt::format("no row for any of {} new ids, since the saved ones fill the budget. To "
                        "learn them, raise --memory_budget or use --fit spill",
                        format_count(ranking.eligible))};
  }
  if (ids.empty() && ranking.eligible > 0) {
    throw Error(
        "--fit shrink has {} for the embedding tables, which gives no id a row of its own. Raise "
        "--memory_budget.",
        format_bytes(sources.shrinker->bytes()));
  }
  const auto add_count = [](int64_t sum, const CountedId& id) { return sum + id.count; };
  const double covered = std::accumulate(ids.begin(), ids.end(), int64_t{0}, add_count);
  return {known.extended(ids),
          fmt::format(
              "rows for the {} commonest of {} {}ids, which were seen {} times or more and make "
              "{:.1f}% of all lookups, and one shared row in each embedding table for the others",
              format_count(std::ssize(ids)), format_count(ranking.distinct),
              sources.saved_ids ? "new " : "", ids.empty() ? min_count : ids.back().count,
              100 * covered / std::max<int64_t>(ranking.occurrences, 1))};
}

Vocabularies count_on_leader(const TableSources& sources, const Settings& settings, Job& job,
                             const Console& console) {
  std::optional<Vocabularies> fitted;
  if (job.is_leader()) {
    const BorrowedThreads threads(job);
    const RankingOptions limits = limits_of(sources, settings, console);
    fitted = (settings.update && sources.saved_ids ? update_vocabularies : count_vocabularies)(
        sources, settings, limits);
    if (IdLedger* ledger = ledger_of(sources)) {
      constexpr int64_t kFewestWaiting = 4096;
      ledger->keep_waiting(fitted->ids,
                           std::clamp(limits.most_ids, kFewestWaiting, IdLedger::kMostWaiting));
    }
  }
  std::vector<std::vector<int64_t>> vocabularies;
  for (size_t table = 0; table < sources.train->schema().sparse.size() && !job.is_alone();
       ++table) {
    const auto own = fitted ? std::as_bytes(std::span(fitted->ids.vocabularies()[table]))
                            : std::span<const std::byte>();
    const std::string bytes =
        job.broadcast({reinterpret_cast<const char*>(own.data()), own.size()}, "the vocabularies");
    if (fitted) continue;
    auto& ids = vocabularies.emplace_back(bytes.size() / sizeof(int64_t));
    std::ranges::copy(bytes, reinterpret_cast<char*>(ids.data()));
  }
  return fitted ? std::move(*fitted)
                : Vocabularies{IdMap::from_vocabularies(std::move(vocabularies))};
}

Vocabularies fit_vocabularies(const TableSources& sources, Settings& settings, Job& job,
                              Console& console) {
  const bool has_two_counts =
      sources.has_statistics && settings.min_count_with_statistics != settings.min_count;
  if (!settings.model.predicts_next_item())
    console.say(
        "Counting ids: those seen {} times or more{} get embedding rows of their own "
        "(--min_count){}.",
        settings.min_count,
        has_two_counts ? fmt::format(", or {} times in a column with many rare ids,",
                                     settings.min_count_with_statistics)
                       : "",
        sources.shrinker != nullptr ? ", as far as they fit" : "");
  job.now_doing("counting ids");
  Vocabularies fitted = count_on_leader(sources, settings, job, console);
  int64_t added = 0;
  for (size_t i = 0; FeatureConfig & table : settings.model.embedding.features) {
    const int64_t rows = fitted.ids.table_rows()[i++];
    // Rows that were never stored must keep their values.
    if (sources.saved_ids && rows > table.rows && table.initial_bound == 0)
      table.initial_bound = table.bound();
    added += rows - std::exchange(table.rows, rows);
  }
  if (settings.update) {
    console.say("{}", fitted.change);
  } else if (sources.saved_ids) {
    console.say("The saved vocabularies keep their rows, and gain {} new ids.",
                format_count(added));
  }
  return fitted;
}

Vocabularies choose_rows(TableSources& sources, Settings& settings, Job& job, Console& console) {
  const bool must_cut = sources.shrinker != nullptr && !sources.has_weights &&
                        !sources.shrinker->can_keep(settings.table_rows());
  const bool can_count = sources.train != nullptr && !settings.data.is_random();
  if (settings.fits_vocabularies || (can_count && (settings.extends_vocabularies || must_cut)))
    return fit_vocabularies(sources, settings, job, console);
  if (sources.saved_ids) return {std::move(*sources.saved_ids)};
  if (!must_cut) return {IdMap::modulo(settings.table_rows())};

  const std::vector<int64_t> rows = sources.shrinker->capped(settings.table_rows());
  settings.set_table_rows(rows);
  return {IdMap::modulo(rows),
          sources.train != nullptr
              ? fmt::format("at most {} rows in an embedding table, since no random id is commoner "
                            "than another",
                            format_count(std::ranges::max(rows)))
              : fmt::format("rows for up to {} of the commonest ids. The data decides how they are "
                            "divided among the embedding tables. If it has fewer ids, a run may "
                            "keep a more precise number type",
                            format_count(settings.model.embedding.total_rows()))};
}

}  // namespace

IdMap size_tables(TableSources sources, Settings& settings, Job& job, Console& console) {
  Vocabularies chosen = choose_rows(sources, settings, job, console);
  if (sources.shrinker == nullptr) return std::move(chosen.ids);
  std::string picked = sources.shrinker->choose_format(settings);
  if (!chosen.loss.empty()) picked += (picked.empty() ? "" : "; ") + chosen.loss;
  console.say("--fit shrink, for {}, picked {}.", format_bytes(sources.shrinker->bytes()),
              picked.empty() ? "no change" : picked);
  if (!sources.shrinker->can_keep(settings.table_rows()))
    console.say(
        "Note: that is not enough, and --fit shrink does not remove embedding rows from saved "
        "weights.");
  return std::move(chosen.ids);
}

}  // namespace hotrow
