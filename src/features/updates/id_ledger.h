#pragma once

#include <absl/container/flat_hash_map.h>
#include "features/id_map.h"
#include "features/updates/data_clock.h"

namespace hotrow {

/// How much one id has been used, over all the data that a model has learned from.
struct IdUse {
  int64_t count = 0;
  /// The same, with each earlier update's rows counting for less. It ranks ids where memory is
  /// short.
  float recent = 0;
  bool is_in_this_run = false;
  double last_time = -std::numeric_limits<double>::infinity();  ///< On a DataClock.
};

/// The uses of the ids that have a table row, and of a bounded number that are waiting for one.
/// Nothing in it depends on the order of the rows, or on the ranks.
class IdLedger {
 public:
  using Uses = absl::flat_hash_map<int64_t, IdUse>;
  static constexpr int64_t kMostWaiting = 1 << 20;

  explicit IdLedger(int64_t features) : uses_(features) {}

  std::vector<Uses>& uses() { return uses_; }
  const std::vector<Uses>& uses() const { return uses_; }
  /// Null for an id that it lacks.
  const IdUse* find(int64_t feature, int64_t id) const;

  /// Comes before an update's counting.
  void age();
  /// Calls `count` with a sink for one data set's ids. Of those that are new here, it takes the
  /// `most_common` commonest that have `min_count` uses, and kMostWaiting of the others.
  void add(const DataClock& clock, int64_t min_count, int64_t most_common,
           absl::FunctionRef<void(const IdSink&)> count);
  /// Drops the ids that were last seen at this time or before it, but for buckets.
  void forget(double until);
  /// Keeps no more than this many of the ids that have no row, the most used lately.
  void keep_waiting(const IdMap& rows, int64_t most);

  /// The wanted ids, the most used lately first. `count` is that use, in sixteenths.
  std::vector<CountedId> by_recent_use(
      absl::FunctionRef<bool(int64_t feature, int64_t id)> is_wanted) const;

 private:
  std::vector<Uses> uses_;
};

}  // namespace hotrow
