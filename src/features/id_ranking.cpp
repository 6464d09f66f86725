#include "features/id_ranking.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/functional/function_ref.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <queue>
#include <tuple>

#include <cmath>
#include "base/parallel_tasks.h"

namespace hotrow {
namespace {

struct Sightings {
  int64_t count = 0;
  double last_time = -std::numeric_limits<double>::infinity();

  void add(const Sightings& more) {
    count += more.count;
    last_time = std::fmax(last_time, more.last_time);
  }
};

using IdCounts = absl::flat_hash_map<int64_t, Sightings>;
using IdCount = std::pair<int64_t, Sightings>;

/// Counts in hash maps. When those outgrow their memory, the largest is sorted into a file as a
/// run, and starts afresh. A feature's runs are merged at the end.
class IdCounter {
 public:
  IdCounter(int64_t features, const RankingOptions& options)
      : options_(options), counts_(features), runs_(features) {}

  void add(Batch& batch) {
    run_parallel_tasks(std::ssize(counts_), [&](int64_t feature) {
      if (std::ranges::count(options_.skipped_features, feature) > 0) return;
      IdCounts& counts = counts_[feature];
      const std::span<int64_t> ids = batch.ids_of(feature);
      // The large maps are far bigger than the processor's caches.
      constexpr size_t kAhead = 8;
      for (size_t i = 0; i < ids.size(); ++i) {
        if (i + kAhead < ids.size()) counts.prefetch(ids[i + kAhead]);
        ++counts[ids[i]].count;
      }
      for (int64_t row = 0; row < std::ssize(batch.times); ++row) {
        for (const int64_t id : batch.bag(feature, row)) counts[id].add({0, batch.times[row]});
      }
    });
    // The other half is for a map that doubles, or is copied to be sorted.
    while (2 * bytes() > options_.counting_bytes)
      write_run(std::ranges::max_element(counts_, {}, &IdCounts::capacity) - counts_.begin());
  }

  /// Gives `visit` each of a feature's ids once, and forgets them.
  void drain(int64_t feature, absl::FunctionRef<void(int64_t id, const Sightings&)> visit) {
    if (runs_[feature].empty()) {
      for (const auto& [id, count] : std::exchange(counts_[feature], {})) visit(id, count);
      return;
    }
    write_run(feature);
    std::vector<Run> runs = std::move(runs_[feature]);
    using Head = std::pair<int64_t, int64_t>;  // Id, run.
    std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
    const auto offer = [&](int64_t run) {
      if (refill(runs[run], std::ssize(runs))) heads.emplace(runs[run].buffer.back().first, run);
    };
    for (int64_t run = 0; run < std::ssize(runs); ++run) offer(run);
    while (!heads.empty()) {
      const int64_t id = heads.top().first;
      Sightings count;
      while (!heads.empty() && heads.top().first == id) {
        const int64_t run = heads.top().second;
        heads.pop();
        count.add(runs[run].buffer.back().second);
        runs[run].buffer.pop_back();
        offer(run);
      }
      visit(id, count);
    }
  }

 private:
  /// Descending, so that it is taken from the back.
  struct Run {
    int64_t offset = 0;
    int64_t unread = 0;
    std::vector<IdCount> buffer;
  };

  int64_t bytes() const {
    int64_t slots = 0;
    for (const IdCounts& counts : counts_) slots += counts.capacity();
    return slots * (sizeof(IdCount) + 1);
  }

  void write_run(int64_t feature) {
    std::vector<IdCount> sorted(counts_[feature].begin(), counts_[feature].end());
    counts_[feature] = IdCounts();
    std::ranges::sort(sorted, std::greater(), &IdCount::first);
    if (!file_) file_.emplace(File::temporary(options_.directory));
    runs_[feature].push_back({file_->size(), std::ssize(sorted)});
    file_->append(std::as_bytes(std::span(sorted)));
  }

  /// False at its end.
  bool refill(Run& run, int64_t runs) const {
    if (!run.buffer.empty()) return true;
    constexpr int64_t kBytes = sizeof(IdCount);
    const int64_t share =
        std::clamp<int64_t>(options_.counting_bytes / (4 * kBytes * runs), 16, 16384);
    run.buffer.resize(std::min(run.unread, share));
    run.unread -= std::ssize(run.buffer);
    file_->read_at(run.offset + run.unread * kBytes, std::as_writable_bytes(std::span(run.buffer)));
    return !run.buffer.empty();
  }

  const RankingOptions& options_;
  std::vector<IdCounts> counts_;
  std::vector<std::vector<Run>> runs_;
  std::optional<File> file_;
};

}  // namespace

void keep_commonest(std::vector<CountedId>& ids, int64_t most, bool sorts) {
  const auto rank = [](const CountedId& entry) {
    return std::tuple(-entry.count, entry.id, entry.feature);
  };
  if (std::ssize(ids) > most) {
    std::ranges::nth_element(ids, ids.begin() + most, {}, rank);
    ids.resize(most);
  }
  if (sorts) std::ranges::sort(ids, {}, rank);
}

void count_ids(const Dataset& data, const RankingOptions& options, const IdSink& sink) {
  constexpr int64_t kChunkRows = 16384;
  const int64_t features = std::ssize(data.schema().sparse);
  IdCounter counter(features, options);
  std::vector<int64_t> rows;
  Batch batch;
  for (int64_t first = 0; first < data.rows(); first += kChunkRows) {
    rows.resize(std::min(kChunkRows, data.rows() - first));
    std::iota(rows.begin(), rows.end(), first);
    data.read(rows, batch);
    counter.add(batch);
    options.pause();
  }

  for (int64_t feature = 0; feature < features; ++feature) {
    counter.drain(feature, [&](int64_t id, const Sightings& seen) {
      if (id != kMissingId) sink({id, seen.count, feature}, seen.last_time);
    });
  }
}

IdRanking rank_ids(const Dataset& data, const RankingOptions& options,
                   std::span<const std::vector<int64_t>> known, const IdSink& sink) {
  IdRanking ranking;
  absl::flat_hash_set<int64_t> passed_over;
  int64_t feature = -1;
  count_ids(data, options, [&](const CountedId& id, double last_time) {
    if (sink) sink(id, last_time);
    if (std::exchange(feature, id.feature) != id.feature && !known.empty())
      passed_over = {known[feature].begin(), known[feature].end()};
    if (passed_over.contains(id.id)) return;
    ++ranking.distinct;
    ranking.occurrences += id.count;
    if (id.count < options.min_count) return;
    ++ranking.eligible;
    ranking.ids.push_back(id);
    if (std::ssize(ranking.ids) - options.most_ids > options.most_ids / 2)
      keep_commonest(ranking.ids, options.most_ids, false);
  });
  keep_commonest(ranking.ids, options.most_ids, true);
  return ranking;
}

}  // namespace hotrow
