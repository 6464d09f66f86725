#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "embedding/key_directory.h"
#include "embedding/spill_store.h"

namespace hotrow {

/// The cache is unharmed by it.
class BatchDoesNotFit : public Error {
 public:
  using Error::Error;
};

struct SpillFigures {
  int64_t resident_rows = 0;  ///< That the device has room for.
  int64_t touched_rows = 0;   ///< That are on the device or have spilled.
  int64_t used_rows = 0;      ///< The sum of each batch's distinct rows.
  int64_t fetched_rows = 0;   ///< Those of them that came back from the store.
  int64_t written_rows = 0;
  int64_t late_batches = 0;  ///< That had no room until the step before them was done.
  int64_t store_bytes = 0;
};

/// Keeps the hot rows of some tables in a RowStore's slots, and the other changed ones in a
/// SpillStore. A row that nothing has changed is in neither: it is made anew when it is needed.
///
/// Each batch buffer has a claim on its rows, which keeps them in their slots. A loader's thread
/// fills the claim a batch ahead, as far as there is room, and never waits for more. The thread
/// that runs steps settles what is left, and may take other claims' slots for that. One batch's
/// rows are therefore enough, and twice that hides all traffic behind the step.
class RowCache {
 public:
  /// Queues the first weights of rows, given by ascending key in place of local_row. May change
  /// `rows`.
  using MakeRows = std::function<void(Stream&, std::span<RowInSlot> rows)>;

  /// Host memory for each slot.
  static constexpr int64_t kSlotBytes = 12;

  class Claim {
    friend class RowCache;

    BatchIndex index_;
    uint32_t* by_distinct_ = nullptr;  ///< These two are on the device.
    uint32_t* by_id_ = nullptr;
    std::vector<uint32_t> keys_;
    std::vector<uint32_t> slots_;  ///< kNoSlot where the row is yet to come.
    std::atomic<bool> is_settled_ = true;
  };

  RowCache(MemoryPool& pool, const SpillPlan& plan, const RowStore& rows, int64_t state_width,
           int64_t key_count, MakeRows make_rows);

  /// For a batch buffer whose slots go to these arrays on the device.
  Claim& add_claim(MemoryPool& pool, int64_t capacity, uint32_t* by_id, uint32_t* by_distinct);
  /// Forgets every row. No loader may be running.
  void reset();

  /// Claims the rows of a batch that has been indexed by row, in place of the last one, whose steps
  /// must be done.
  void prefetch(Stream& stream, Claim& claim, const BatchIndex& index);

  // These are for the stream that runs steps.
  /// Before a batch is used. Throws if its rows outnumber the slots.
  void settle(Stream& stream, Claim& claim);
  /// The changed rows' keys in [first, end), ascending.
  void for_touched(Stream& stream, int64_t first, int64_t end,
                   absl::FunctionRef<void(uint32_t)> visit);
  /// Gives `visit` each key's place in `keys` and its record, or null if the row has none yet.
  void read(Stream& stream, std::span<const uint32_t> keys,
            absl::FunctionRef<void(int64_t, const std::byte*)> visit);
  /// Likewise, for `change` to write to. The keys ascend.
  void write(Stream& stream, std::span<const uint32_t> keys,
             absl::FunctionRef<void(int64_t, std::byte*)> change);
  SpillFigures figures();

 private:
  static constexpr uint32_t kNoSlot = 0xFFFFFFFF;
  /// A directory entry is a slot with this bit, or a place in the store without it.
  static constexpr uint32_t kResident = 0x80000000;

  struct Slot {
    uint32_t key = 0;
    uint32_t place = SpillStore::kNowhere;  ///< Of its last copy in the store.
    uint8_t claims = 0;
    uint8_t heat = 0;  ///< Rises with each batch that finds it here, and falls as the hand passes.
  };
  static_assert(sizeof(Slot) == kSlotBytes);

  /// Under the lock. A failure leaves rows half moved, so every later call fails with it too.
  void exclusively(absl::FunctionRef<void()> work);
  void release(Claim& claim);
  /// Returns whether it got all of its rows.
  bool fill(Stream& stream, Claim& claim);
  void fill_at_any_cost(Stream& stream, Claim& claim);
  void publish(Stream& stream, Claim& claim);
  /// Empties `count` slots into free_, and counts a claim on each.
  void free_slots(Stream& stream, int64_t count);
  void evict(Stream& stream, std::span<const uint32_t> victims);
  /// Brings these of the claim's rows into free_.
  void admit(Stream& stream, Claim& claim, std::span<const uint32_t> missing);
  /// The first `count` of moves_. Waits for them.
  void move(Stream& stream, int64_t count, bool to_records, uint8_t mark = 0);
  void hold(Slot& slot) { claimed_ += slot.claims++ == 0 ? 1 : 0; }

  RowStore rows_;
  int64_t state_width_;
  int64_t record_bytes_;
  int64_t capacity_;
  int64_t key_count_;
  MakeRows make_rows_;
  std::unique_ptr<SpillStore> store_;
  int64_t copy_rows_;
  /// These three are staging memory.
  RowRecord* moves_;
  RowInSlot* fresh_;
  std::byte* copies_;  ///< Of records, for read() and write().

  std::mutex mutex_;
  std::exception_ptr failure_;
  KeyDirectory directory_;
  std::vector<Slot> slots_;  ///< Those that have been used. The others' memory is untouched.
  int64_t claimed_ = 0;
  int64_t hand_ = 0;
  std::deque<Claim> claims_;
  std::vector<uint32_t> missing_, free_, places_;
  std::vector<uint8_t> marks_;
  SpillFigures figures_;
};

}  // namespace hotrow
