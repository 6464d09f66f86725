#include "embedding/row_traffic.h"

#include <algorithm>
#include <utility>

namespace hotrow {
namespace {

constexpr int64_t kPiece = KeyDirectory::kKeysAtOnce;

}  // namespace

RowTraffic::RowTraffic(MemoryPool& pool, const SpillPlan& plan, const RowStore& rows,
                       int64_t state_width, MakeRows make_rows, ThreadTeam& team,
                       KeyDirectory& directory, SlotClock& slots)
    : backend_(pool.backend()),
      rows_(rows),
      state_width_(state_width),
      record_bytes_(rows.row_bytes() + state_width * size_of(NumberType::kFloat32)),
      make_rows_(std::move(make_rows)),
      team_(team),
      directory_(directory),
      slots_(slots),
      store_(SpillStore::make(pool, plan, record_bytes_, team)) {
  const int64_t chunk = std::min(store_->chunk(), plan.slots);
  for (Lists& lists : lists_) {
    lists = {static_cast<RowRecord*>(pool.staging(chunk * sizeof(RowRecord))),
             static_cast<RowRecord*>(pool.staging(chunk * sizeof(RowRecord))),
             static_cast<RowInSlot*>(pool.staging(chunk * sizeof(RowInSlot)))};
  }
  places_ = static_cast<uint32_t*>(pool.staging(chunk * sizeof(uint32_t)));
}

void RowTraffic::reset() {
  store_->reset();
  if (!out_stream_ && backend_.kind() != "cpu")
    out_stream_ = backend_.make_stream(StreamRole::kLoader, Precision::kFp32);
}

void RowTraffic::exchange(Stream& stream, const Arrivals& arrivals) {
  // Nothing overlaps the first chunk's way out or the last one's way in, so there should be
  // several. Each also costs a wait, which a short one would not repay.
  constexpr int64_t kChunks = 8;
  constexpr int64_t kShortestChunk = 4096;
  const int64_t total = std::ssize(arrivals.slots);
  const int64_t chunk =
      std::min(store_->chunk(), std::max(ceil_div(total, kChunks), kShortestChunk));
  Stream& out_stream = out_stream_ ? *out_stream_ : stream;
  int64_t emptied = total - arrivals.leaving;
  for (int64_t filled = 0, round = 0; filled < total; ++round) {
    const Lists& lists = lists_[round % 2];
    const int64_t coming = std::min(chunk, emptied - filled);
    const int64_t stored = std::clamp<int64_t>(arrivals.stored - filled, 0, coming);
    const int64_t going = std::min(chunk, total - emptied);
    const MoveRows out =
        prepare_leaving(out_stream, arrivals.slots.subspan(emptied, going), lists.out);
    prepare_stored(arrivals, filled, stored, lists.in);
    prepare_fresh(arrivals, filled + stored, coming - stored, lists.in + stored, lists.fresh);

    // The last round's moves empty the slots that this one fills, and free the other lists.
    out_stream.wait();
    stream.wait();
    if (coming > 0) stream.run(MoveRows{rows_, state_width_, lists.in, coming});
    if (going > 0) out_stream.run(out);
    if (coming > stored) make_rows_(stream, std::span(lists.fresh, coming - stored));
    filled += coming;
    emptied += going;
  }
  stream.wait();
}

MoveRows RowTraffic::prepare_leaving(Stream& stream, std::span<const uint32_t> numbers,
                                     RowRecord* moves) {
  MoveRows unqueued{rows_, state_width_, moves, 0, true};
  const auto fill_records = [&] {
    if (unqueued.count > 0) stream.run(unqueued);
    stream.wait();
    unqueued.rows += std::exchange(unqueued.count, 0);
  };
  while (!numbers.empty()) {
    const int64_t room = store_->make_room(std::ssize(numbers), fill_records);
    team_.share(room, kPiece, [&](int64_t begin, int64_t end) {
      const auto own = numbers.subspan(begin, end - begin);
      std::array<uint32_t, kPiece> keys;
      std::array<uint32_t, kPiece> places;
      std::array<uint32_t*, kPiece> entries;
      for (size_t i = 0; i < own.size(); ++i) {
        keys[i] = slots_[own[i]].key;
        places[i] = slots_[own[i]].place;
        moves[begin + i].slot = own[i];
      }
      directory_.find_all({keys.data(), own.size()}, entries.data());
      store_->replace({places.data(), own.size()}, moves + begin);
      for (size_t i = 0; i < own.size(); ++i) *entries[i] = places[i];
    });
    unqueued.count += room;
    moves += room;
    numbers = numbers.subspan(room);
  }
  return unqueued;
}

void RowTraffic::prepare_stored(const Arrivals& arrivals, int64_t first, int64_t count,
                                RowRecord* moves) {
  if (count == 0) return;
  team_.share(count, kPiece, [&](int64_t begin, int64_t end) {
    const auto own = arrivals.slots.subspan(first + begin, end - begin);
    std::array<uint32_t, kPiece> keys;
    std::array<uint32_t*, kPiece> entries;
    for (size_t i = 0; i < own.size(); ++i)
      keys[i] = arrivals.keys[arrivals.rows[first + begin + i]];
    directory_.find_all({keys.data(), own.size()}, entries.data());
    for (size_t i = 0; i < own.size(); ++i) {
      SlotClock::Slot& slot = slots_[moves[begin + i].slot = own[i]];
      slot.key = keys[i];
      slot.place = places_[begin + i] = std::exchange(*entries[i], kResident + own[i]);
    }
  });
  store_->fetch(std::span(places_, count), moves);
}

void RowTraffic::prepare_fresh(const Arrivals& arrivals, int64_t first, int64_t count,
                               RowRecord* moves, RowInSlot* fresh) {
  const auto key_at = [&](int64_t i) { return arrivals.keys[arrivals.rows[first + i]]; };
  // Only one thread may insert into a group, so a piece takes those groups that begin in it.
  const auto next_group = [&](int64_t i) {
    while (i > 0 && i < count &&
           KeyDirectory::group_of(key_at(i)) == KeyDirectory::group_of(key_at(i - 1)))
      ++i;
    return i;
  };
  team_.share(count, kPiece, [&](int64_t begin, int64_t end) {
    for (int64_t i = next_group(begin), last = next_group(end); i < last; ++i) {
      const uint32_t number = arrivals.slots[first + i];
      SlotClock::Slot& slot = slots_[number];
      slot.key = key_at(i);
      slot.place = SpillStore::kNowhere;
      directory_.insert(slot.key, kResident + number);
      moves[i] = {nullptr, number};
      fresh[i] = {slot.key, number};
    }
  });
}

void RowTraffic::move(Stream& stream, int64_t count, bool to_records, uint8_t mark) {
  if (count == 0) return;
  stream.run(MoveRows{rows_, state_width_, moves(), count, to_records, mark});
  stream.wait();
}

}  // namespace hotrow
