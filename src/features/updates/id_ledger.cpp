#include "features/updates/id_ledger.h"

#include <algorithm>
#include <cmath>

namespace hotrow {
namespace {

/// The commonest of the ids that it is given, in bounded memory.
class Commonest {
 public:
  struct Entry {
    CountedId id;
    double last_time;
  };

  explicit Commonest(int64_t most) : most_(most) {}

  void add(const Entry& entry) {
    entries_.push_back(entry);
    if (std::ssize(entries_) - most_ > most_ / 2) cut();
  }

  const std::vector<Entry>& cut() {
    if (std::ssize(entries_) <= most_) return entries_;
    std::ranges::nth_element(entries_, entries_.begin() + most_, {}, [](const Entry& entry) {
      return std::tuple(-entry.id.count, entry.id.id, entry.id.feature);
    });
    entries_.resize(most_);
    return entries_;
  }

 private:
  int64_t most_;
  std::vector<Entry> entries_;
};

}  // namespace

const IdUse* IdLedger::find(int64_t feature, int64_t id) const {
  const auto found = uses_[feature].find(id);
  return found == uses_[feature].end() ? nullptr : &found->second;
}

void IdLedger::age() {
  // A use counts half after a week of daily updates.
  constexpr float kKept = 0.9F;
  for (Uses& uses : uses_) {
    for (auto& [id, use] : uses) use.recent *= kKept;
  }
}

void IdLedger::add(const DataClock& clock, int64_t min_count, int64_t most_common,
                   absl::FunctionRef<void(const IdSink&)> count) {
  const auto note = [&](IdUse& use, const CountedId& id, double last_time) {
    use.count += id.count;
    use.recent += static_cast<float>(id.count);
    use.is_in_this_run = true;
    if (!clock.is_known()) return;
    use.last_time =
        std::max(use.last_time, std::clamp(clock.seconds(last_time), clock.first(), clock.now()));
  };
  Commonest common(most_common), rare(kMostWaiting);
  count([&](const CountedId& id, double last_time) {
    const auto found = uses_[id.feature].find(id.id);
    if (found != uses_[id.feature].end()) return note(found->second, id, last_time);
    (id.count >= min_count ? common : rare).add({id, last_time});
  });
  for (Commonest* added : {&common, &rare}) {
    for (const auto& [id, last_time] : added->cut()) note(uses_[id.feature][id.id], id, last_time);
  }
}

void IdLedger::forget(double until) {
  for (Uses& uses : uses_) {
    absl::erase_if(uses, [&](const auto& entry) {
      const auto& [id, use] = entry;
      return id >= kFirstCellId && !use.is_in_this_run && use.last_time <= until;
    });
  }
}

void IdLedger::keep_waiting(const IdMap& rows, int64_t most) {
  const std::vector<CountedId> waiting = by_recent_use(
      [&](int64_t feature, int64_t id) { return rows.row_of(feature, id) == IdMap::kRareRow; });
  for (int64_t place = most; place < std::ssize(waiting); ++place)
    uses_[waiting[place].feature].erase(waiting[place].id);
}

std::vector<CountedId> IdLedger::by_recent_use(
    absl::FunctionRef<bool(int64_t, int64_t)> is_wanted) const {
  std::vector<CountedId> ids;
  for (int64_t feature = 0; feature < std::ssize(uses_); ++feature) {
    for (const auto& [id, use] : uses_[feature]) {
      if (is_wanted(feature, id)) ids.push_back({id, std::llround(16.0 * use.recent), feature});
    }
  }
  keep_commonest(ids, std::ssize(ids), true);
  return ids;
}

}  // namespace hotrow
