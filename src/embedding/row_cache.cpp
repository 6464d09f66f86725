#include "embedding/row_cache.h"

#include <algorithm>

#include "base/text.h"

namespace hotrow {
namespace {

constexpr uint8_t kMostHeat = 15;

}  // namespace

RowCache::RowCache(MemoryPool& pool, const SpillPlan& plan, const RowStore& rows,
                   int64_t state_width, int64_t key_count, MakeRows make_rows)
    : rows_(rows),
      state_width_(state_width),
      record_bytes_(rows.row_bytes() + state_width * size_of(NumberType::kFloat32)),
      capacity_(plan.slots),
      key_count_(key_count),
      make_rows_(std::move(make_rows)),
      store_(SpillStore::make(pool, plan, record_bytes_)),
      copy_rows_(std::min({capacity_, store_->chunk(), ceil_div(int64_t{1} << 20, record_bytes_)})),
      moves_(static_cast<RowRecord*>(pool.staging(store_->chunk() * sizeof(RowRecord)))),
      fresh_(static_cast<RowInSlot*>(pool.staging(store_->chunk() * sizeof(RowInSlot)))),
      copies_(static_cast<std::byte*>(pool.staging(copy_rows_ * record_bytes_))) {
  pool.count_host(capacity_ * (kSlotBytes + 1) +
                  KeyDirectory::most_bytes(key_count, plan.most_rows));
}

RowCache::Claim& RowCache::add_claim(MemoryPool& pool, int64_t capacity, uint32_t* by_id,
                                     uint32_t* by_distinct) {
  pool.count_host(2 * std::min(capacity, capacity_) * size_of(NumberType::kFloat32));
  Claim& claim = claims_.emplace_back();
  claim.by_id_ = by_id;
  claim.by_distinct_ = by_distinct;
  return claim;
}

void RowCache::reset() {
  exclusively([&] {
    for (Claim& claim : claims_) release(claim);
    store_->reset();
    directory_ = KeyDirectory(key_count_);
    slots_.clear();
    slots_.reserve(capacity_);
    hand_ = 0;
    figures_.touched_rows = 0;
  });
}

void RowCache::exclusively(absl::FunctionRef<void()> work) {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  try {
    return work();
  } catch (const DataError& error) {
    failure_ =
        std::make_exception_ptr(Error("The tables cannot spill, at {} so far: {} --spill_dir sets "
                                      "the place. Checkpoints are unharmed.",
                                      format_bytes(store_->bytes()), error.what()));
  } catch (...) {
    failure_ = std::current_exception();
  }
  std::rethrow_exception(failure_);
}

void RowCache::prefetch(Stream& stream, Claim& claim, const BatchIndex& index) {
  const uint32_t count = stream.download(index.distinct_count, 1).front();
  exclusively([&] {
    release(claim);
    claim.index_ = index;
    claim.keys_.resize(count);
    stream.download_bytes(claim.keys_.data(), index.distinct, count * sizeof(uint32_t));
    claim.slots_.assign(count, kNoSlot);
    figures_.used_rows += count;
    if (count <= capacity_ && fill(stream, claim)) publish(stream, claim);
  });
}

void RowCache::settle(Stream& stream, Claim& claim) {
  if (claim.is_settled_) return;
  if (const int64_t count = std::ssize(claim.keys_); count > capacity_) {
    const int64_t row_bytes = record_bytes_ + 1;
    const int64_t wanted = count + count / 4;
    throw BatchDoesNotFit(
        "A batch uses {} different rows, which take {}, but there is room for {} in {}. Raise "
        "--memory_budget by {} or more, or, in `train`, lower --batch_size and --test_batch_size.",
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
  for (uint32_t& slot : claim.slots_) {
    if (slot != kNoSlot && --slots_[slot].claims == 0) --claimed_;
    slot = kNoSlot;
  }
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
  missing_.clear();
  for (uint32_t u = 0; u < claim.keys_.size(); ++u) {
    if (claim.slots_[u] != kNoSlot) continue;
    const uint32_t* entry = directory_.find(claim.keys_[u]);
    if (entry == nullptr || *entry < kResident) {
      missing_.push_back(u);
      continue;
    }
    Slot& slot = slots_[claim.slots_[u] = *entry - kResident];
    hold(slot);
    if (slot.heat < kMostHeat) ++slot.heat;
  }
  std::span<const uint32_t> missing = missing_;
  while (const int64_t count =
             std::min({std::ssize(missing), store_->chunk(), capacity_ - claimed_})) {
    free_slots(stream, count);
    admit(stream, claim, missing.first(count));
    missing = missing.subspan(count);
  }
  return missing.empty();
}

void RowCache::publish(Stream& stream, Claim& claim) {
  stream.upload(claim.by_distinct_, claim.slots_);
  stream.run(MapSlots{claim.index_, claim.by_distinct_, claim.by_id_});
  stream.wait();
  claim.is_settled_ = true;
}

void RowCache::free_slots(Stream& stream, int64_t count) {
  free_.clear();
  while (std::ssize(free_) < count && std::ssize(slots_) < capacity_) {
    free_.push_back(slots_.size());
    hold(slots_.emplace_back());
  }
  const size_t unused = free_.size();
  for (; std::ssize(free_) < count; hand_ = hand_ + 1 == capacity_ ? 0 : hand_ + 1) {
    Slot& slot = slots_[hand_];
    if (slot.claims > 0) continue;
    if (slot.heat > 0) {
      --slot.heat;
      continue;
    }
    free_.push_back(hand_);
    hold(slot);
  }
  if (free_.size() > unused) evict(stream, std::span(free_).subspan(unused));
}

void RowCache::evict(Stream& stream, std::span<const uint32_t> victims) {
  // Only the device knows which rows changed: a step may have been skipped, or never have come.
  const auto [first, last] = std::ranges::minmax(victims);
  marks_.resize(last + 1 - first);
  stream.download_bytes(marks_.data(), rows_.touched + first, std::ssize(marks_));
  int64_t room = 0;
  int64_t moves = 0;
  for (const uint32_t victim : victims) {
    Slot& slot = slots_[victim];
    if (marks_[victim - first] != 0) {
      if (moves == room) {
        move(stream, std::exchange(moves, 0), true);
        room = store_->make_room();
      }
      moves_[moves++] = {store_->replace(slot.place), victim};
      ++figures_.written_rows;
    }
    if (slot.place != SpillStore::kNowhere) {
      *directory_.find(slot.key) = slot.place;
    } else {
      directory_.erase(slot.key);
      --figures_.touched_rows;
    }
  }
  move(stream, moves, true);
}

void RowCache::admit(Stream& stream, Claim& claim, std::span<const uint32_t> missing) {
  places_.clear();
  size_t fresh = 0;
  for (size_t i = 0; i < missing.size(); ++i) {
    const uint32_t number = moves_[i].slot = claim.slots_[missing[i]] = free_[i];
    Slot& slot = slots_[number];
    slot.key = claim.keys_[missing[i]];
    if (uint32_t* entry = directory_.find(slot.key)) {
      slot.place = std::exchange(*entry, kResident + number);
    } else {
      slot.place = SpillStore::kNowhere;
      directory_.insert(slot.key, kResident + number);
      fresh_[fresh++] = {slot.key, number};
    }
    places_.push_back(slot.place);
  }
  figures_.touched_rows += fresh;
  figures_.fetched_rows += missing.size() - fresh;
  store_->fetch(places_, moves_);
  stream.run(MoveRows{rows_, state_width_, moves_, std::ssize(missing)});
  make_rows_(stream, {fresh_, fresh});
  stream.wait();
}

void RowCache::move(Stream& stream, int64_t count, bool to_records, uint8_t mark) {
  if (count == 0) return;
  stream.run(MoveRows{rows_, state_width_, moves_, count, to_records, mark});
  stream.wait();
}

void RowCache::for_touched(Stream& stream, int64_t first, int64_t end,
                           absl::FunctionRef<void(uint32_t)> visit) {
  exclusively([&] {
    marks_.resize(slots_.size());
    stream.download_bytes(marks_.data(), rows_.touched, std::ssize(marks_));
    directory_.for_each(first, end, [&](uint32_t key, uint32_t entry) {
      const uint32_t slot = entry - kResident;
      if (entry < kResident || marks_[slot] != 0 || slots_[slot].place != SpillStore::kNowhere)
        visit(key);
    });
  });
}

void RowCache::read(Stream& stream, std::span<const uint32_t> keys,
                    absl::FunctionRef<void(int64_t, const std::byte*)> visit) {
  exclusively([&] {
    for (int64_t first = 0; first < std::ssize(keys); first += copy_rows_) {
      const int64_t count = std::min(copy_rows_, std::ssize(keys) - first);
      std::vector<bool> is_resident(count);
      places_.assign(count, SpillStore::kNowhere);
      int64_t moves = 0;
      for (int64_t i = 0; i < count; ++i) {
        const uint32_t* entry = directory_.find(keys[first + i]);
        if (entry == nullptr) continue;
        is_resident[i] = *entry >= kResident;
        if (is_resident[i]) {
          moves_[moves++] = {copies_ + i * record_bytes_, *entry - kResident};
        } else {
          places_[i] = *entry;
        }
      }
      move(stream, moves, true);
      store_->fetch(places_, moves_);
      for (int64_t i = 0; i < count; ++i)
        visit(first + i, is_resident[i] ? copies_ + i * record_bytes_ : moves_[i].record);
    }
  });
}

void RowCache::write(Stream& stream, std::span<const uint32_t> keys,
                     absl::FunctionRef<void(int64_t, std::byte*)> change) {
  exclusively([&] {
    Claim claim;
    for (int64_t first = 0; first < std::ssize(keys); first += copy_rows_) {
      const int64_t count = std::min(copy_rows_, std::ssize(keys) - first);
      claim.keys_.assign(keys.begin() + first, keys.begin() + first + count);
      claim.slots_.assign(count, kNoSlot);
      fill_at_any_cost(stream, claim);
      for (int64_t i = 0; i < count; ++i)
        moves_[i] = {copies_ + i * record_bytes_, claim.slots_[i]};
      move(stream, count, true);
      for (int64_t i = 0; i < count; ++i) change(first + i, moves_[i].record);
      move(stream, count, false, 1);
      release(claim);
    }
  });
}

SpillFigures RowCache::figures() {
  const std::lock_guard lock(mutex_);
  figures_.resident_rows = capacity_;
  figures_.store_bytes = store_->bytes();
  return figures_;
}

}  // namespace hotrow
