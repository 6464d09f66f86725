#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>

#include "embedding/key_directory.h"
#include "embedding/slot_clock.h"
#include "embedding/spill_store.h"

namespace hotrow {

/// Moves rows between a cache's slots and its store, and records where they went.
class RowTraffic {
 public:
  /// Queues the first weights of rows, given by ascending key in place of local_row. May change
  /// `rows`.
  using MakeRows = std::function<void(Stream&, std::span<RowInSlot> rows)>;

  /// A directory entry is a slot with this bit, or a place in the store without it.
  static constexpr uint32_t kResident = SlotClock::kEnd;

  /// Rows that take over slots: keys[rows[i]] gets slots[i].
  struct Arrivals {
    const uint32_t* keys = nullptr;
    std::span<const uint32_t> rows;
    int64_t stored = 0;  ///< The first so many are in the store. The others are new, and ascend.
    std::span<const uint32_t> slots;
    int64_t leaving = 0;  ///< The last so many slots hold rows that must go to the store first.
  };

  RowTraffic(MemoryPool& pool, const SpillPlan& plan, const RowStore& rows, int64_t state_width,
             MakeRows make_rows, ThreadTeam& team, KeyDirectory& directory, SlotClock& slots);

  /// Empties the store. This comes before any other use.
  void reset();
  SpillStore& store() { return *store_; }
  int64_t record_bytes() const { return record_bytes_; }

  /// Works a chunk at a time. While one chunk of slots is filled on `stream`, the next is emptied
  /// on a second stream, and the host prepares the moves that follow. No queued work may use the
  /// slots. Returns when all rows have arrived.
  void exchange(Stream& stream, const Arrivals& arrivals);

  /// Room for a chunk of moves, in staging memory. exchange() overwrites it.
  RowRecord* moves() const { return lists_[0].in; }
  /// Makes the first `count` of moves(), and waits for them.
  void move(Stream& stream, int64_t count, bool to_records, uint8_t mark = 0);

 private:
  /// A chunk's moves, in staging memory. The host fills one set while the device reads the other.
  struct Lists {
    RowRecord* out;
    RowRecord* in;
    RowInSlot* fresh;
  };

  /// Gives these slots' rows places in the store, and lists their moves. Returns those that are
  /// still to be queued on `stream`.
  MoveRows prepare_leaving(Stream& stream, std::span<const uint32_t> numbers, RowRecord* moves);
  /// These two list the moves of the arrivals [first, first + count).
  void prepare_stored(const Arrivals& arrivals, int64_t first, int64_t count, RowRecord* moves);
  void prepare_fresh(const Arrivals& arrivals, int64_t first, int64_t count, RowRecord* moves,
                     RowInSlot* fresh);

  Backend& backend_;
  RowStore rows_;
  int64_t state_width_;
  int64_t record_bytes_;
  MakeRows make_rows_;
  ThreadTeam& team_;
  KeyDirectory& directory_;
  SlotClock& slots_;
  std::unique_ptr<SpillStore> store_;
  std::array<Lists, 2> lists_{};
  uint32_t* places_ = nullptr;  ///< Of the stored rows that come in one chunk.
  /// Null on a CPU, which does work as it is given, and where the step's stream has more threads.
  std::unique_ptr<Stream> out_stream_;
};

}  // namespace hotrow
