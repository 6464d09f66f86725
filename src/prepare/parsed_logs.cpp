#include "prepare/parsed_logs.h"

#include <fmt/format.h>
#include <malloc.h>
#include <omp.h>

#include <algorithm>
#include <atomic>
#include <future>

#include "base/error.h"
#include "base/parallel_tasks.h"
#include "prepare/id_numbering.h"

namespace hotrow {
namespace {

constexpr const char* kNumberedFileName = "ids";
constexpr const char* kListFileName = "list";

/// Runs task(0) to task(count - 1), `teams` at a time. A task that calls its second argument gets
/// its current share of the threads. After a failure, the tasks that have begun are finished, and
/// the earliest failure is thrown.
void run_in_teams(int64_t count, int teams, int threads, const auto& task) {
  std::vector<std::exception_ptr> failures(count);
  std::atomic<int64_t> next = 0;
  std::atomic<int> busy_teams = teams;
  const auto take_threads = [&] { omp_set_num_threads(threads / busy_teams); };
  const auto work = [&] {
    for (int64_t i = next++; i < count; i = next++) {
      take_threads();
      try {
        task(i, take_threads);
      } catch (...) {
        failures[i] = std::current_exception();
        next = count;
      }
    }
    --busy_teams;
  };
  {
    std::vector<std::future<void>> others;
    for (int team = 1; team < teams; ++team) {
      others.push_back(std::async(std::launch::async, work));
    }
    work();
  }
  omp_set_num_threads(threads);
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace

ParsedLogs::ParsedLogs(const PrepareOptions& options, const std::vector<RawLog>& logs,
                       const Recipe& recipe, WorkDirectory& work, const Resources& resources,
                       PrepareObserver& observer)
    : options_(options), logs_(logs), resources_(resources), observer_(observer) {
  for (const auto& lines : recipe.parsed) parsed_.push_back(work.step(lines.front(), lines));
  if (!options.contiguous_ids) return;
  for (const std::string& name : criteo_schema().sparse) {
    numbered_.push_back(work.step(name, recipe.numbered));
    listed_.push_back(work.step(name + "_values", recipe.numbered));
  }
}

std::vector<NamedRows> ParsedLogs::days() {
  const auto is_counted = [&](const Step& step) {
    return step.result() && (options_.skip_bad_rows || ParsedLog::of(step).skipped_rows == 0);
  };
  if (const int64_t kept = std::ranges::count_if(parsed_, is_counted); kept > 0) {
    observer_.say(fmt::format("An earlier run parsed {} of {} files.", kept, logs_.size()));
  }
  parse(std::not_fn(is_counted));
  std::vector<NamedRows> days;
  int64_t rows = 0;
  for (size_t i = 0; i < logs_.size(); ++i) {
    const ParsedLog log = ParsedLog::of(parsed_[i]);
    if (!log.remarks.empty()) {
      observer_.say(fmt::format("Note: {}: {}", logs_[i].path.native(), log.remarks));
    }
    days.push_back({logs_[i].stem, rows, rows + log.rows});
    rows += log.rows;
  }
  return days;
}

std::vector<int64_t> ParsedLogs::id_limits() {
  std::vector<int64_t> limits(kCriteoSparse, int64_t{1} << 32);
  const auto is_finished = [](const Step& step) { return step.result().has_value(); };
  if (!std::ranges::all_of(numbered_, is_finished) || !std::ranges::all_of(listed_, is_finished))
    number();
  std::ranges::transform(numbered_, limits.begin(),
                         [](const Step& step) { return std::stoll(*step.result()); });
  return limits;
}

ColumnFiles ParsedLogs::columns() {
  number();
  ColumnFiles columns;
  for (const Step& step : parsed_) columns.values.add(step.file(kValuesFileName));
  for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
    if (options_.contiguous_ids) {
      columns.ids[feature].add(numbered_[feature].file(kNumberedFileName));
      continue;
    }
    for (const Step& step : parsed_) columns.ids[feature].add(step.file(ids_file_name(feature)));
  }
  return columns;
}

std::vector<std::string> ParsedLogs::numberings() const {
  std::vector<std::string> lines(numbered_.size());
  std::ranges::transform(numbered_, lines.begin(), [](const Step& step) { return *step.result(); });
  return lines;
}

std::vector<Path> ParsedLogs::listed_values() const {
  std::vector<Path> files(listed_.size());
  std::ranges::transform(listed_, files.begin(),
                         [](const Step& step) { return step.file(kListFileName); });
  return files;
}

void ParsedLogs::drop_columns() const {
  std::ranges::for_each(parsed_, &Step::drop_files);
  std::ranges::for_each(numbered_, &Step::drop_files);
}

bool ParsedLogs::is_numbered(int64_t feature) const {
  return options_.contiguous_ids && numbered_[feature].result() && listed_[feature].result() &&
         exists(numbered_[feature].file(kNumberedFileName));
}

bool ParsedLogs::has_needed_files(const Step& parsed) const {
  for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
    if (!exists(parsed.file(ids_file_name(feature))) && !is_numbered(feature)) return false;
  }
  return parsed.result() && exists(parsed.file(kValuesFileName));
}

void ParsedLogs::parse(const std::function<bool(const Step&)>& is_wanted) {
  std::vector<size_t> wanted;
  int64_t bytes = 0;
  int64_t team_bytes = 0;
  for (size_t i = 0; i < logs_.size(); ++i) {
    if (!is_wanted(parsed_[i])) continue;
    wanted.push_back(i);
    bytes += logs_[i].bytes;
    team_bytes = std::max(team_bytes, parser_bytes(logs_[i]));
    if (team_bytes <= resources_.memory) continue;
    throw OptionError(
        "{}: its lines have only about {} bytes, so a block of text holds many rows. Raise "
        "--memory_budget to {} MiB.",
        logs_[i].path.native(), logs_[i].line_bytes,
        ((resources_.budget + 2 * (team_bytes - resources_.memory)) >> 20) + 2);
  }
  if (wanted.empty()) return;
  // Files go side by side where they can, since each is read and unpacked by a single thread.
  const int64_t teams = std::clamp<int64_t>(resources_.memory / (team_bytes + team_bytes / 4), 1,
                                            least(resources_.threads, std::ssize(wanted)));
  StageProgress progress(observer_, "Parsing", StageProgress::kBytes, bytes);
  run_in_teams(std::ssize(wanted), teams, resources_.threads, [&](int64_t i, auto take_threads) {
    parse_raw_log(logs_[wanted[i]], options_.skip_bad_rows, parsed_[wanted[i]], [&](int64_t done) {
      progress.advance(done);
      take_threads();
    });
    malloc_trim(0);
  });
  progress.finish();
}

void ParsedLogs::number() {
  parse([&](const Step& step) { return !has_needed_files(step); });
  std::vector<int64_t> features;
  for (int64_t feature = 0; feature < std::ssize(numbered_); ++feature) {
    if (!is_numbered(feature)) features.push_back(feature);
  }
  if (features.empty()) return;

  int64_t rows = 0;
  for (const Step& step : parsed_) rows += ParsedLog::of(step).rows;
  StageProgress progress(observer_, "Numbering ids", StageProgress::kIds,
                         rows * std::ssize(features));
  const int64_t workers = std::min<int64_t>(resources_.threads, std::ssize(features));
  std::atomic<int> spilled = 0;
  run_parallel_tasks(std::ssize(features), [&](int64_t i) {
    const std::string name = ids_file_name(features[i]);
    const Step& step = numbered_[features[i]];
    JoinedFiles values;
    for (const Step& parsed : parsed_) values.add(parsed.file(name));
    step.begin();
    const Numbering numbering =
        number_ids(values, File::create(step.file(kNumberedFileName)),
                   {options_.frequency_threshold, resources_.memory / workers, step.directory(),
                    [&](int64_t count) { progress.advance(count); }});
    const Step& listed = listed_[features[i]];
    listed.begin();
    const uint64_t digest =
        list_numbered_values(values, File::open(step.file(kNumberedFileName)), numbering.id_limit,
                             File::create(listed.file(kListFileName)));
    listed.finish();
    step.finish(fmt::format("{} {:016x}", numbering.id_limit, digest));
    for (const Step& parsed : parsed_) std::filesystem::remove(parsed.file(name));
    spilled += numbering.has_spilled;
  });
  progress.finish();
  if (spilled > 0) {
    observer_.say(fmt::format("{} vocabularies did not fit the budget, and were built on disk.",
                              spilled.load()));
  }
}

}  // namespace hotrow
