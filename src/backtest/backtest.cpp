#include "backtest/backtest.h"

#include <fmt/ranges.h>
#include <numeric>
#include "backtest/backtest_report.h"
#include "backtest/period_log.h"
#include "base/text.h"
#include "inputs/remote_inputs.h"
#include "options/option_table.h"
#include "serve/recommender.h"
#include "train/shared_scratch.h"
#include "train/train.h"

namespace hotrow {
namespace {

constexpr int64_t kUsualRetrainings = 8;
constexpr std::array kResultFiles = {"backtest.json", "backtest.html"};

void check_options(const BacktestOptions& options) {
  const DataOptions& data = options.train.data;
  if (data.train.empty() || data.columns.time.empty() || !options.every) {
    throw OptionError(
        "A backtest needs --train_data, --time_column and --every. Try: hotrow backtest "
        "--train_data "
        "log.parquet --label clicked --time_column at --every 1d");
  }
  for (const char* name :
       {"val_data", "test_data", "init_from", "resume", "checkpoint_every", "time_budget", "preset",
        "save_model", "tensorboard", "log_params", "collect_multi_hot_freqs_stats"}) {
    if (options.train.given.contains(name))
      throw OptionError(
          "--{} is for one run of `hotrow train`, and a backtest has many. Leave it out.", name);
  }
  const OutputOptions& output = options.train.output;
  for (const char* name : kResultFiles) {
    if (output.directory && !output.overwrite && exists(*output.directory / name)) {
      throw OptionError("{} already exists. Choose another --output_dir, or add --overwrite.",
                        (*output.directory / name).native());
    }
  }
}

/// The periods that the first model trains on.
int64_t first_periods(const BacktestOptions& options, const PeriodLog& log) {
  int64_t first = options.first ? 1 : log.periods() / 2;
  while (options.first && first < log.periods() &&
         log.start_of(first) < log.start_of(0) + *options.first)
    ++first;
  if (first > 0 && log.periods() - first >= 2) return first;
  throw OptionError(
      "The log has {} period{} of --every, and a backtest needs at least two after those of its "
      "first model. "
      "Shorten {}, and check that {} is read in the right unit, which --time_format sets.",
      log.periods(), log.periods() == 1 ? "" : "s",
      options.first ? "--first or --every" : "--every", quote(log.columns().time));
}

std::vector<Strategy> strategies_for(const BacktestOptions& options, int64_t scored,
                                     Console& console) {
  std::vector<Strategy> all(1);
  const auto add = [&](Strategy::Kind kind, int64_t every, bool is_given) {
    if (every < scored) return all.push_back({kind, every});
    if (is_given)
      console.say("Note: with {} scored periods, \"{}\" would never happen.", scored,
                  Strategy{kind, every}.name());
  };
  const LayerSizes intervals = options.update_every.value_or(LayerSizes{1, scored > 20 ? 7 : 3});
  for (const int64_t every : std::set(intervals.begin(), intervals.end()))
    add(Strategy::kUpdate, every, options.update_every.has_value());
  if (options.retrain_every != 0)
    add(Strategy::kRetrain, options.retrain_every.value_or(ceil_div(scored - 1, kUsualRetrainings)),
        true);
  return all;
}

/// As `hotrow eval` would, with the histories that the model has.
Metrics evaluate_ranker(ScoringSession& session, const ParsedTable& rows, int64_t cutoff) {
  const Scorer& scorer = session.scorer();
  LabelTallies tallies(scorer.labels(), cutoff);
  int64_t scored = 0;
  Batch batch;
  while (scored < rows.rows()) {
    std::vector<int64_t> places(std::min(Scorer::kBatchRows, rows.rows() - scored));
    std::iota(places.begin(), places.end(), scored);
    rows.read(places, batch);
    if (scorer.statistics()) scorer.statistics()->add_inputs(batch);
    scorer.ids().apply(batch);
    tallies.add(session.logits(batch, scored), batch);
  }
  Job alone;
  return tallies.metrics(alone);
}

/// Predicts each user's first event of the period from all of theirs before it, so that models of
/// any age get the same histories.
Metrics evaluate_next_items(ScoringSession& session, const ParsedTable& so_far, double period_start,
                            const PeriodLog& log, int64_t cutoff, Console& console) {
  std::vector<Event> events;
  EventFilter filter(so_far.columns());
  so_far.scan([&](const int64_t* row) {
    if (const std::optional<Event> event = filter.event_of(row)) events.push_back(*event);
  });
  std::ranges::sort(events, std::less());
  const EventLog all(std::move(events));
  std::vector<Window> windows;
  all.for_each_user([&](std::span<const Event> own) {
    const auto is_earlier = [&](const Event& event) {
      return log.start_around(event.time) < period_start;
    };
    const size_t next =
        std::max<size_t>(std::ranges::partition_point(own, is_earlier) - own.begin(), 1);
    if (next < own.size()) windows.push_back({own.front().user, own.first(next), true});
  });
  return Recommender(session).evaluate(std::move(windows), cutoff, console);
}

class Walk {
 public:
  Walk(const BacktestOptions& options, Job& job, Console& console)
      : options_(options.train),
        job_(job),
        console_(console),
        device_(open_device(options_.device, job)),
        remote_data_(copy_remote_data(options_.data, job, console)),
        log_(options_.data, *options.every, job, console),
        scratch_({.data = options_.data, .output = options_.output}, job),
        results_{.data = printable(describe_files(table_sources(options_.data.train))),
                 .first_periods = first_periods(options, log_)} {
    if (scratch_.path().empty())
      throw OptionError("A backtest on several hosts keeps its models in --output_dir. Give one.");
    results_.strategies = strategies_for(options, log_.periods() - results_.first_periods, console);
    console.say("hotrow {}, {} on {}: {}", HOTROW_VERSION, name_of(device_.precision),
                device_.backend->kind(), device_.backend->describe());
    for (const std::string& note : device_.notes) console.say("Note: {}", note);
  }

  /// Only rank 0 gets the figures. Nothing after a signal.
  std::optional<BacktestResults> run() {
    const int64_t first = results_.first_periods;
    for (int64_t period = 0; period < first; ++period) results_.first_rows += log_.rows_of(period);
    console_.say("Training the first model on {} of the {} periods, {} to {}.", first,
                 log_.periods(), log_.name_of(0), log_.name_of(first - 1));
    Strategy start{Strategy::kRetrain};
    if (!learn(start, 0, first, {}, directory_of(0))) return std::nullopt;
    results_.first_seconds = start.seconds;
    std::vector<Path> models(results_.strategies.size(), directory_of(0));
    for (int64_t period = first; period < log_.periods(); ++period) {
      for (size_t number = 1; number < models.size(); ++number) {
        Strategy& strategy = results_.strategies[number];
        if (period == first || (period - first) % strategy.every != 0) continue;
        const bool updates = strategy.kind == Strategy::kUpdate;
        if (!learn(strategy, updates ? period - strategy.every : 0, period,
                   updates ? std::optional(models[number]) : std::nullopt, directory_of(number)))
          return std::nullopt;
        models[number] = directory_of(number);
      }
      job_.now_doing("scoring a period");
      if (job_.is_leader()) score(period, models);
      job_.barrier("a period's scores");
    }
    return results_;
  }

  int stop_signal() const { return stop_signal_; }

 private:
  Path directory_of(size_t strategy) const { return scratch_.path() / std::to_string(strategy); }

  /// As `hotrow train` would, on the periods [first, end). False after a signal.
  bool learn(Strategy& strategy, int64_t first, int64_t end, const std::optional<Path>& start,
             const Path& directory) {
    TrainOptions options = options_;
    TableCache rows = log_.rows(first, end);
    options.data.parsed = std::make_shared<ParsedPeriods>(
        ParsedPeriods{log_.columns(), [&] { return std::move(rows); }});
    options.init_from = start;
    options.output = {.directory = directory,
                      .overwrite = true,
                      .print_progress = false,
                      .feature_worth = false,
                      .is_scratch = true};
    if (start) {
      // The model has its columns and its side tables, into which the parsed rows point.
      options.data.columns = {};
      options.data.users = options.data.items = {};
    }
    std::ostream nowhere(nullptr);
    Console quiet(nowhere, nowhere, 0);
    const Stopwatch watch;
    const TrainSummary summary = train(options, device_, job_, quiet);
    job_.barrier("a model");
    strategy.seconds += watch.seconds();
    ++strategy.runs;
    strategy.kept_starts += summary.kept_start ? 1 : 0;
    if (directory == directory_of(0)) {
      for (const std::string& warning : summary.warnings)
        console_.warn("in the first model's run, " + warning);
    }
    return (stop_signal_ = summary.stop_signal) == 0;
  }

  void score(int64_t period, const std::vector<Path>& models) {
    const bool has_events = log_.columns().predicts_next_item();
    const TableCache cache = log_.rows(has_events ? 0 : period, period + 1);
    const int64_t cutoff = options_.loop.ranking_cutoff;
    std::map<Path, std::vector<Headline>> figures;
    std::vector<std::string> shown;
    for (size_t number = 0; Strategy & strategy : results_.strategies) {
      const auto [own, is_new] = figures.try_emplace(models[number++]);
      if (is_new) {
        const Scorer scorer(own->first, {.device = options_.device, .memory = options_.ranks});
        ScoringSession session(scorer);
        const ParsedTable rows(cache, *scorer.manifest().columns, scorer.events());
        own->second = scorer.labels().headlines(
            has_events
                ? evaluate_next_items(session, rows, log_.start_of(period), log_, cutoff, console_)
                : evaluate_ranker(session, rows, cutoff));
      }
      const std::optional<double>& value = strategy.periods.emplace_back(own->second).front().value;
      shown.push_back(fmt::format("{} {}", strategy.name(),
                                  value ? fmt::format("{:#.4g}", *value) : "undefined"));
    }
    results_.periods.push_back(log_.name_of(period));
    results_.rows.push_back(log_.rows_of(period));
    console_.say("{}, {} rows, {}: {}", log_.name_of(period), format_count(log_.rows_of(period)),
                 results_.figures().front().name, fmt::join(shown, "; "));
  }

  TrainOptions options_;
  Job& job_;
  Console& console_;
  Device device_;
  std::unique_ptr<RemoteCopy> remote_data_;
  PeriodLog log_;
  SharedScratch scratch_;
  BacktestResults results_;
  int stop_signal_ = 0;
};

}  // namespace

void add_backtest_options(OptionTable& table, BacktestOptions& options) {
  table.group("Backtest (writes backtest.html and backtest.json to --output_dir)");
  for (const auto& [name, seconds, help] :
       {std::tuple{"every", &options.every,
                   "The length of each period that the log is cut into by --time_column, such as "
                   "1h, 1d or 1w [required]"},
        {"first", &options.first,
         "How much of the start of the log the first model trains on, such as 14d [half of the "
         "periods]"}}) {
    table.add(name, "DURATION", help, [option = name, target = seconds](const std::string& text) {
      *target = parse_duration(option, text);
    });
  }
  table.sizes("update_every", options.update_every,
              "The number of periods between updates of the model. Each value is a strategy to "
              "compare [1,3; over 20 scored periods: 1,7]");
  table.integer("retrain_every", options.retrain_every, {0, PeriodLog::kMostPeriods},
                "The number of periods between retrainings from scratch. 0 leaves that strategy "
                "out [1, or enough for at most 8 runs]");
  add_train_options(table, options.train);
}

int backtest(const BacktestOptions& options, Job& job, Console& console) {
  return job.guard([&] {
    console.is_muted = !job.is_leader();
    console.shows_progress = options.train.output.print_progress;
    check_options(options);
    const std::optional<Path>& directory = options.train.output.directory;
    if (directory && job.is_leader()) make_directory(*directory);
    Walk walk(options, job, console);
    const std::optional<BacktestResults> results = job.guard([&] { return walk.run(); });
    if (!results) console.say("Stopped by a signal. Nothing was saved.");
    if (results && job.is_leader()) {
      console.say("\n{}", backtest_to_text(*results));
      if (directory) {
        write_file_atomically(*directory / kResultFiles[0], backtest_to_json(*results));
        write_file_atomically(*directory / kResultFiles[1], backtest_to_html(*results));
        console.say("Wrote the charts to {}", (*directory / kResultFiles[1]).native());
      } else {
        console.say("Give --output_dir to save the charts and each period's figures.");
      }
    }
    job.finish();
    return walk.stop_signal();
  });
}

}  // namespace hotrow
