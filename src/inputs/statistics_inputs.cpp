#include "inputs/statistics_inputs.h"

#include <absl/container/flat_hash_set.h>
#include "base/partial_path.h"
#include "base/text.h"
#include "features/statistics/choosing.h"
#include "features/statistics/counting.h"
#include "features/updates/carried_statistics.h"
#include "inputs/host_parsing.h"
#include "saved/statistics_file.h"

namespace hotrow {
namespace {

/// It does not depend on the memory that is free, so that runs repeat.
int64_t most_bytes_of_rank(const RankOptions& options) {
  constexpr int64_t kMost = int64_t{1} << 30;
  // So little beside the program's own memory that a budget need not change the result.
  constexpr int64_t kAlwaysAllowed = int64_t{16} << 20;
  if (!options.memory_budget) return kMost;
  const int64_t share = *options.memory_budget / 4;
  return options.fit == Fit::kShrink ? share : std::clamp(share, kAlwaysAllowed, kMost);
}

CountingOptions counting_options(const Settings& settings, Job& job, const Console& console) {
  return {
      std::ranges::min(job.value_of_each(most_bytes_of_rank(settings.ranks), "the ranks' memory")),
      ranking_options(settings.data, settings.ranks, console)};
}

class StatisticsMaker {
 public:
  StatisticsMaker(const Inputs& inputs, const Settings& settings, CountingOptions options,
                  Console& console)
      : train_(*inputs.train.data),
        columns_(inputs.columns ? &*inputs.columns : nullptr),
        settings_(settings),
        options_(std::move(options)),
        console_(console) {}

  /// The files of TrainingStatistics, and then the statistics' own. None if they do not pay. It has
  /// a fact if the saved ones had some of the rows.
  Parsed make(std::optional<IdStatistics> statistics, bool has_other_columns,
              const TableInputs* table) {
    if (!statistics) statistics = choose();
    if (!statistics) return {};
    const bool repeats = !settings_.is_resumed && count(*statistics, has_other_columns);
    if (table != nullptr) table->name_ids(statistics->ids);
    Parsed parsed{TrainingStatistics::make_files(*statistics, train_, settings_.model.labels,
                                                 options_.ranking)};
    if (repeats) parsed.facts = {"repeats"};
    const auto directory = PartialDirectory::temporary(options_.ranking.directory);
    write_statistics(directory->path() / kStatisticsFile, *statistics, train_.schema());
    parsed.files.push_back(File::open(directory->path() / kStatisticsFile));
    return parsed;
  }

 private:
  std::optional<IdStatistics> choose() const {
    StatisticsPlan plan = choose_statistics(train_, columns_, settings_.model.labels,
                                            settings_.data.id_statistics == true);
    if (!plan.statistics.empty()) return empty_statistics(std::move(plan), train_.schema());
    console_.say("Id statistics: none, since they would add little to the embedding tables.");
    return std::nullopt;
  }

  /// Returns whether it had to start afresh.
  bool count(IdStatistics& statistics, bool has_other_columns) const {
    // One pass learns little from a few rows that see their own labels, and would lose much with
    // the earlier counts.
    constexpr double kChanceShare = 0.05, kMostShareInOnePass = 0.25;
    double share = 0;
    if (!statistics.fingerprints.empty())
      share =
          has_other_columns ? knows_all_ids(statistics, train_) : share_counted(statistics, train_);
    const bool is_one_pass = settings_.update && !settings_.update->relearns;
    const bool repeats = share > (is_one_pass ? kMostShareInOnePass : kChanceShare);
    if (!repeats && share > kChanceShare)
      console_.say(
          "Note: the model has learned from about {:.0f}% of these rows already, so they count "
          "twice.",
          100 * share);
    if (repeats) {
      console_.say(
          "Note: the saved id statistics have counted some of these rows already. They start "
          "afresh, so that no row sees its own label.");
      statistics = empty_statistics(std::move(statistics.plan), train_.schema());
    }
    count_rows(statistics, train_, settings_.model.labels, options_);
    if (statistics.least_count == 1) return repeats;
    console_.say(
        "Note: the id statistics may take {}, so they leave out ids and pairs with fewer than {} "
        "rows.",
        format_bytes(options_.most_bytes), format_count(statistics.least_count));
    return repeats;
  }

  const Dataset& train_;
  const Columns* columns_;
  const Settings& settings_;
  CountingOptions options_;
  Console& console_;
};

/// An update's model will score later rows by statistics that have none of them, so it learns in
/// the same way. Rows of one day would tell each other what no earlier day can, such as its
/// weather.
void use_earlier_statistics(Inputs& inputs, const Settings& settings) {
  auto earlier = without_rows(*inputs.statistics, *inputs.train.data, settings.model.labels);
  if (!earlier) return;
  inputs.train.add_inputs = inputs.held_out.add_inputs =
      inputs_from(std::make_shared<IdStatistics>(std::move(*earlier)));
  if (settings.holds_out) inputs.val.add_inputs = inputs.train.add_inputs;
}

}  // namespace

Pass::AddInputs inputs_from(std::shared_ptr<const IdStatistics> statistics) {
  return [all = std::move(statistics)](auto /*rows*/, Batch& batch) { all->add_inputs(batch); };
}

std::optional<IdStatistics> saved_statistics(const StartingPoint& saved, const Inputs& inputs) {
  std::optional<IdStatistics> statistics = saved.statistics();
  if (!statistics || !inputs.columns) return statistics;
  return statistics_for(*statistics, *saved.manifest()->columns, *inputs.columns);
}

void add_statistics(Inputs& inputs, const Settings& settings, const TableInputs* table,
                    const StartingPoint* start, Job& job, Console& console) {
  const bool has_saved =
      start != nullptr && start->manifest() && !start->manifest()->statistics_file.empty();
  if (inputs.train.rows == 0 || settings.epochs == 0) {
    if (has_saved) inputs.statistics = std::make_shared<IdStatistics>(*start->statistics());
    return;
  }
  if (!has_saved && (start != nullptr || !settings.may_choose_statistics)) return;
  const CountingOptions options = counting_options(settings, job, console);
  const Parsed parsed = parse_once_on_host(job, [&] {
    job.now_doing("counting the id statistics");
    std::optional<IdStatistics> saved = has_saved ? saved_statistics(*start, inputs) : std::nullopt;
    if (has_saved && !saved) return Parsed();
    const bool has_other_columns =
        has_saved && start->manifest()->schema != inputs.train.data->schema();
    return StatisticsMaker(inputs, settings, options, console)
        .make(std::move(saved), has_other_columns, table);
  });
  if (parsed.files.empty()) return;
  inputs.repeats_counted_rows = !parsed.facts.empty();
  const Schema& schema = inputs.train.data->schema();
  inputs.statistics = std::make_shared<IdStatistics>(
      read_statistics({kStatisticsFile, std::make_shared<MappedFile>(parsed.files.back())}, schema,
                      settings.model.labels));
  inputs.train.add_inputs = std::bind_front(
      &TrainingStatistics::add_inputs,
      std::make_shared<TrainingStatistics>(parsed.files, inputs.statistics->plan.inputs()));
  inputs.held_out.add_inputs = inputs_from(inputs.statistics);
  if (settings.update && !settings.update->relearns) use_earlier_statistics(inputs, settings);
  console.say(
      "Id statistics (counts and mean labels as extra inputs), in {} (--id_statistics=false turns "
      "them off): {}",
      format_bytes(inputs.statistics->bytes()), inputs.statistics->plan.describe(schema));
}

void forget_statistics(Inputs& inputs, const Settings& settings, Job& job) {
  if (!inputs.statistics) return;
  IdStatistics& statistics = *inputs.statistics;
  const int64_t room =
      std::ranges::min(job.value_of_each(most_bytes_of_rank(settings.ranks), "the ranks' memory")) /
      2;
  if (!settings.data.forget_after && statistics.bytes() <= room) return;
  for (float least_use = 0; least_use == 0 || (statistics.bytes() > room && least_use < 1e9F);
       least_use = std::max(2 * least_use, 0.25F)) {
    std::vector<CountedId> idle;
    for (const StatisticKey& key :
         inputs.ledger ? statistics.plan.keys() : std::vector<StatisticKey>()) {
      for (const int64_t id : statistics.ids.vocabularies()[key.feature]) {
        const IdUse* use = inputs.ledger->find(key.feature, id);
        if (id >= kFirstCellId && (use == nullptr || use->recent < least_use))
          idle.push_back({.id = id, .feature = key.feature});
      }
    }
    absl::flat_hash_set<std::pair<int64_t, int64_t>> dropped;
    for (const CountedId& id : job.concatenate(std::move(idle), "the forgotten ids"))
      dropped.emplace(id.feature, id.id);
    if (dropped.empty()) continue;
    statistics = statistics_of_ids(
        statistics, [&](int64_t feature, int64_t id) { return !dropped.contains({feature, id}); });
  }
}

void count_held_out_rows(Inputs& inputs, const Settings& settings, const TableInputs* table,
                         Job& job, Console& console) {
  if (!inputs.statistics || held_out_rows(inputs, settings) == nullptr) return;
  job.now_doing("counting the id statistics");
  count_rows(*inputs.statistics, *inputs.val.data, settings.model.labels,
             counting_options(settings, job, console));
  if (table != nullptr && job.is_leader()) table->name_ids(inputs.statistics->ids);
  console.say(
      "The id statistics now count the held-out rows too. Give --val_fraction to keep those rows "
      "out.");
}

}  // namespace hotrow
