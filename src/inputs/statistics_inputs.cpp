#include "inputs/statistics_inputs.h"

#include "base/partial_path.h"
#include "base/text.h"
#include "features/statistics/choosing.h"
#include "features/statistics/counting.h"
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

  /// The files of TrainingStatistics, and then the statistics' own. None if they do not pay.
  Parsed make(std::optional<IdStatistics> statistics, bool is_resumed, const TableInputs* table) {
    if (!statistics) statistics = choose();
    if (!statistics) return {};
    if (!is_resumed) count(*statistics);
    if (table != nullptr) table->name_ids(statistics->ids);
    Parsed parsed{TrainingStatistics::make_files(*statistics, train_, settings_.model.labels,
                                                 options_.ranking)};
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

  void count(IdStatistics& statistics) const {
    if (!statistics.fingerprints.empty() && has_counted(statistics, train_)) {
      console_.say(
          "Note: the saved id statistics have counted some of these rows already. They start "
          "afresh, so that no row sees its own label.");
      statistics = empty_statistics(std::move(statistics.plan), train_.schema());
    }
    count_rows(statistics, train_, settings_.model.labels, options_);
    if (statistics.least_count == 1) return;
    console_.say(
        "Note: the id statistics may take {}, so they leave out ids and pairs with fewer than {} "
        "rows.",
        format_bytes(options_.most_bytes), format_count(statistics.least_count));
  }

  const Dataset& train_;
  const Columns* columns_;
  const Settings& settings_;
  CountingOptions options_;
  Console& console_;
};

}  // namespace

void add_statistics(Inputs& inputs, const Settings& settings, const TableInputs* table,
                    const StartingPoint* start, bool is_resumed, Job& job, Console& console) {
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
    return StatisticsMaker(inputs, settings, options, console)
        .make(has_saved ? start->statistics() : std::nullopt, is_resumed, table);
  });
  if (parsed.files.empty()) return;
  const Schema& schema = inputs.train.data->schema();
  inputs.statistics = std::make_shared<IdStatistics>(
      read_statistics({kStatisticsFile, std::make_shared<MappedFile>(parsed.files.back())}, schema,
                      settings.model.labels));
  inputs.train.add_inputs = std::bind_front(
      &TrainingStatistics::add_inputs,
      std::make_shared<TrainingStatistics>(parsed.files, inputs.statistics->plan.inputs()));
  console.say("Id statistics, in {} (--id_statistics=false turns them off): {}",
              format_bytes(inputs.statistics->bytes()), inputs.statistics->plan.describe(schema));
}

void count_held_out_rows(Inputs& inputs, const Settings& settings, const TableInputs* table,
                         Job& job, Console& console) {
  // Undersampled rows and whole ones do not add up.
  if (!inputs.statistics || !settings.holds_out || settings.data.val_fraction ||
      settings.epochs == 0 || settings.data.undersampling_rate < 1)
    return;
  job.now_doing("counting the id statistics");
  count_rows(*inputs.statistics, *inputs.val.data, settings.model.labels,
             counting_options(settings, job, console));
  if (table != nullptr && job.is_leader()) table->name_ids(inputs.statistics->ids);
  console.say(
      "The id statistics now count the held-out rows too. --val_fraction keeps those rows out.");
}

}  // namespace hotrow
