#include "embedding/row_cache.h"

#include <algorithm>
#include <bit>

#include "base/text.h"

namespace hotrow {
namespace {

constexpr uint32_t kResident = RowTraffic::kResident;
constexpr int64_t kKeysAtOnce = KeyDirectory::kKeysAtOnce;

}  // namespace

RowCache::RowCache(MemoryPool& pool, const SpillPlan& plan, const RowStore& rows,
                   int64_t state_width, int64_t key_count, RowTraffic::MakeRows make_rows)
    : rows_(rows),
      capacity_(plan.slots),
      key_count_(key_count),
      team_(plan.threads),
      slots_(team_, capacity_),
      traffic_(pool, plan, rows, state_width, std::move(make_rows), team_, directory_, slots_),
      copy_rows_(std::min({capacity_, traffic_.store().chunk(),
                           ceil_div(int64_t{1} << 20, traffic_.record_bytes())})),
      copies_(static_cast<std::byte*>(pool.staging(copy_rows_ * traffic_.record_bytes()))),
      marks_(static_cast<uint8_t*>(pool.staging(capacity_))) {
  // Each thread allocates from a heap of its own, where the directory's growth leaves more gaps.
  const int64_t directory_bytes = KeyDirectory::most_bytes(key_count, plan.most_rows);
  pool.count_host(capacity_ * kSlotBytes + directory_bytes * (plan.threads > 1 ? 3 : 2) / 2);
  pool.count_host(lengthen_lists(copy_rows_));
}

int64_t RowCache::lengthen_lists(int64_t length) {
  if (length <= list_length_) return 0;
  lists_.reset();
  const int64_t before = std::exchange(list_length_, length);
  return kLists * (length - before) * int64_t{sizeof(uint32_t)};
}

RowCache::Claim& RowCache::add_claim(MemoryPool& pool, int64_t planned_rows, uint32_t* by_id,
                                     uint32_t* by_distinct) {
  const int64_t rows = std::min(planned_rows, capacity_);
  pool.count_host(lengthen_lists(rows));
  Claim& claim = claims_.emplace_back();
  claim.by_id_ = by_id;
  claim.by_distinct_ = by_distinct;
  claim.staging_.emplace(pool, 2 * rows);
  return claim;
}

void RowCache::reset() {
  exclusively([&] {
    for (Claim& claim : claims_) release(claim);
    traffic_.reset();
    directory_ = KeyDirectory(key_count_);
    slots_.reset();
    figures_.touched_rows = 0;
  });
}

void RowCache::exclusively(absl::FunctionRef<void()> work) {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  try {
    return work();
  } catch (const DataError& error) {
    failure_ = std::make_exception_ptr(
        Error("The embedding tables cannot spill any more rows, after {} so far: {} Use "
              "--spill_dir to choose another directory. Checkpoints are unharmed.",
              format_bytes(traffic_.store().bytes()), error.what()));
  } catch (...) {
    failure_ = std::current_exception();
  }
  std::rethrow_exception(failure_);
}

void RowCache::prefetch(Stream& stream, Claim& claim, const BatchIndex& index) {
  // This comes first, while a GPU is still sorting the batch. The wait for that holds no lock.
  exclusively([&] { release(claim); });
  const uint32_t count = stream.download(index.distinct_count, 1).front();
  exclusively([&] {
    claim.index_ = index;
    claim.rows_ = count;
    figures_.used_rows += claim.rows_;
    if (claim.rows_ > capacity_) return;
    lengthen_lists(claim.rows_);
    claim.keys_ = claim.staging_->array(2 * claim.rows_);
    claim.slots_ = claim.keys_ + claim.rows_;
    stream.download_bytes(claim.keys_, index.distinct, claim.rows_ * sizeof(uint32_t));
    if (fill(stream, claim)) publish(stream, claim);
  });
}

void RowCache::settle(Stream& stream, Claim& claim) {
  if (claim.is_settled_) return;
  if (const int64_t count = claim.rows_; count > capacity_) {
    const int64_t row_bytes = traffic_.record_bytes() + 1;
    const int64_t wanted = count + count / 4;
    throw BatchDoesNotFit(
        "A batch uses {} different embedding rows, which take {}, but there is room for {} in {}. "
        "Raise --memory_budget by {} or more, or, in `train`, lower --batch_size and "
        "--test_batch_size.",
        format_count(count), format_bytes(count * row_bytes), format_count(capacity_),
        format_bytes(capacity_ * row_bytes), format_bytes((wanted - capacity_) * row_bytes));
  }
  exclusively([&] {
    ++figures_.late_batches;
    fill_at_any_cost(stream, claim);
    publish(stream, claim);
  });
}

void RowCache::release(Claim& claim) {
  if (std::exchange(claim.has_slots_, false)) slots_.release(std::span(claim.slots_, claim.rows_));
  claim.is_settled_ = false;
}

void RowCache::fill_at_any_cost(Stream& stream, Claim& claim) {
  if (fill(stream, claim)) return;
  stream.wait();
  for (Claim& other : claims_) {
    if (&other != &claim) release(other);
  }
  fill(stream, claim);
}

bool RowCache::fill(Stream& stream, Claim& claim) {
  // Rows that are here are claimed first, so that none of them makes way for the others.
  const int64_t absent = claim_resident(claim);
  const int64_t count = std::min(absent, slots_.unclaimed());
  if (count == 0) return absent == 0;

  // Stored rows come first: their way in can then overlap the ways out, and new rows need none.
  const auto list_rows = [&](uint32_t state, std::span<uint32_t> out) {
    const auto is_wanted = [slots = claim.slots_, state](int64_t u) { return slots[u] == state; };
    return std::ssize(team_.select(claim.rows_, is_wanted, std::identity{}, out));
  };
  const std::span<uint32_t> missing = list(kMissing, count);
  const int64_t stored = list_rows(kInStore, missing);
  if (stored < count) list_rows(kUnmade, missing.subspan(stored));

  const std::span<uint32_t> taken = list(kTaken, count);
  const int64_t leaving = take_slots(stream, taken);
  team_.share(count, ThreadTeam::kScanPiece, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) claim.slots_[missing[i]] = taken[i];
  });
  traffic_.exchange(stream, {claim.keys_, missing, stored, taken, leaving});
  figures_.touched_rows += count - stored;
  figures_.fetched_rows += stored;
  figures_.written_rows += leaving;
  return count == absent;
}

std::span<uint32_t> RowCache::list(List which, int64_t length) {
  if (!lists_) lists_ = std::make_unique_for_overwrite<uint32_t[]>(kLists * list_length_);
  return {&lists_[which * list_length_], static_cast<size_t>(length)};
}

int64_t RowCache::claim_resident(Claim& claim) {
  const bool has_slots = std::exchange(claim.has_slots_, true);
  std::atomic<int64_t> absent = 0;
  team_.share(claim.rows_, kKeysAtOnce, [&](int64_t begin, int64_t end) {
    std::array<uint32_t*, kKeysAtOnce> entries;
    directory_.find_all({claim.keys_ + begin, claim.keys_ + end}, entries.data());
    std::array<uint32_t, kKeysAtOnce> found;
    size_t count = 0;
    int64_t lacking = 0;
    for (int64_t u = begin; u < end; ++u) {
      if (has_slots && claim.slots_[u] < SlotClock::kEnd) continue;
      const uint32_t* entry = entries[u - begin];
      // Taking kResident from a place wraps round, to kInStore or more.
      const uint32_t slot = entry == nullptr ? kUnmade : std::min(*entry - kResident, kInStore);
      found[count] = claim.slots_[u] = slot;
      count += slot < SlotClock::kEnd ? 1 : 0;
      ++lacking;
    }
    slots_.claim({found.data(), count});
    absent += lacking - count;
  });
  return absent;
}

int64_t RowCache::take_slots(Stream& stream, std::span<uint32_t> numbers) {
  numbers = numbers.subspan(slots_.take_unused(numbers));
  const std::span<uint32_t> victims = list(kVictims, std::ssize(numbers));
  // Only the device knows which rows changed: a step may have been skipped, or never have come.
  slots_.take_victims(victims, [&](int64_t first, int64_t count) {
    stream.download_bytes(marks_ + first, rows_.touched + first, count);
  });
  const auto list_victims = [&](bool changed, std::span<uint32_t> out) {
    return team_.select(
        std::ssize(victims),
        [=, marks = marks_](int64_t i) { return (marks[victims[i]] != 0) == changed; },
        [victims](int64_t i) { return victims[i]; }, out);
  };
  const std::span<uint32_t> unchanged = list_victims(false, numbers);
  const int64_t leaving = std::ssize(list_victims(true, numbers.subspan(unchanged.size())));
  drop(unchanged);
  return leaving;
}

void RowCache::drop(std::span<const uint32_t> numbers) {
  team_.share(std::ssize(numbers), kKeysAtOnce, [&](int64_t begin, int64_t end) {
    std::array<uint32_t, kKeysAtOnce> keys;
    std::array<uint32_t*, kKeysAtOnce> entries;
    for (int64_t i = begin; i < end; ++i) keys[i - begin] = slots_[numbers[i]].key;
    directory_.find_all(std::span(keys).first(end - begin), entries.data());
    for (int64_t i = begin; i < end; ++i) *entries[i - begin] = slots_[numbers[i]].place;
  });
  // A row that has no copy in the store is forgotten.
  const std::span<uint32_t> keys = team_.select(
      std::ssize(numbers),
      [&](int64_t i) { return slots_[numbers[i]].place == SpillStore::kNowhere; },
      [&](int64_t i) { return slots_[numbers[i]].key; }, list(kVictims, std::ssize(numbers)));
  // Only one thread may erase from a group, so the groups are dealt out.
  const int64_t hands =
      std::bit_ceil<uint64_t>(least(team_.size(), std::ssize(keys) / kKeysAtOnce));
  team_.share(hands, 1, [&](int64_t hand, int64_t /*end*/) {
    for (const uint32_t key : keys) {
      if ((KeyDirectory::group_of(key) & (hands - 1)) == hand) directory_.erase(key);
    }
  });
  figures_.touched_rows -= std::ssize(keys);
}

void RowCache::publish(Stream& stream, Claim& claim) {
  stream.upload_bytes(claim.by_distinct_, claim.slots_, claim.rows_ * sizeof(uint32_t));
  stream.run(MapSlots{claim.index_, claim.by_distinct_, claim.by_id_});
  stream.wait();
  claim.is_settled_ = true;
}

void RowCache::for_touched(Stream& stream, int64_t first, int64_t end,
                           absl::FunctionRef<void(uint32_t)> visit) {
  exclusively([&] {
    stream.download_bytes(marks_, rows_.touched, slots_.used());
    directory_.for_each(first, end, [&](uint32_t key, uint32_t entry) {
      const uint32_t slot = entry - kResident;
      if (entry < kResident || marks_[slot] != 0 || slots_[slot].place != SpillStore::kNowhere)
        visit(key);
    });
  });
}

void RowCache::read(Stream& stream, std::span<const uint32_t> keys,
                    absl::FunctionRef<void(int64_t, const std::byte*)> visit) {
  RowRecord* const moves = traffic_.moves();
  const int64_t record_bytes = traffic_.record_bytes();
  exclusively([&] {
    for (int64_t first = 0; first < std::ssize(keys); first += copy_rows_) {
      const int64_t count = std::min(copy_rows_, std::ssize(keys) - first);
      std::vector<bool> is_resident(count);
      std::vector<uint32_t> places(count, SpillStore::kNowhere);
      int64_t resident = 0;
      for (int64_t i = 0; i < count; ++i) {
        const uint32_t* entry = directory_.find(keys[first + i]);
        if (entry == nullptr) continue;
        is_resident[i] = *entry >= kResident;
        if (is_resident[i]) {
          moves[resident++] = {copies_ + i * record_bytes, *entry - kResident};
        } else {
          places[i] = *entry;
        }
      }
      traffic_.move(stream, resident, true);
      traffic_.store().fetch(places, moves);
      for (int64_t i = 0; i < count; ++i)
        visit(first + i, is_resident[i] ? copies_ + i * record_bytes : moves[i].record);
    }
  });
}

void RowCache::write(Stream& stream, std::span<const uint32_t> keys,
                     absl::FunctionRef<void(int64_t, std::byte*)> change) {
  RowRecord* const moves = traffic_.moves();
  exclusively([&] {
    std::vector<uint32_t> own_keys(copy_rows_);
    std::vector<uint32_t> own_slots(copy_rows_);
    Claim claim;
    claim.keys_ = own_keys.data();
    claim.slots_ = own_slots.data();
    for (int64_t first = 0; first < std::ssize(keys); first += copy_rows_) {
      const int64_t count = claim.rows_ = std::min(copy_rows_, std::ssize(keys) - first);
      std::ranges::copy(keys.subspan(first, count), claim.keys_);
      fill_at_any_cost(stream, claim);
      for (int64_t i = 0; i < count; ++i)
        moves[i] = {copies_ + i * traffic_.record_bytes(), claim.slots_[i]};
      traffic_.move(stream, count, true);
      for (int64_t i = 0; i < count; ++i) change(first + i, moves[i].record);
      traffic_.move(stream, count, false, 1);
      release(claim);
    }
  });
}

SpillFigures RowCache::figures() {
  const std::lock_guard lock(mutex_);
  figures_.resident_rows = capacity_;
  figures_.store_bytes = traffic_.store().bytes();
  return figures_;
}

}  // namespace hotrow
