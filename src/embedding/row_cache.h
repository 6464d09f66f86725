#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "embedding/row_traffic.h"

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
/// rows are therefore enough, and twice that lets all traffic run beside the step. Either thread
/// shares its work on each row with the plan's other threads.
class RowCache {
 public:
  /// Host memory for each slot.
  static constexpr int64_t kSlotBytes = sizeof(SlotClock::Slot);

  class Claim {
    friend class RowCache;

    BatchIndex index_;
    uint32_t* by_distinct_ = nullptr;  ///< These two are on the device.
    uint32_t* by_id_ = nullptr;
    std::optional<GrowingStaging<uint32_t>> staging_;
    uint32_t* keys_ = nullptr;   ///< These two are in it.
    uint32_t* slots_ = nullptr;  ///< kInStore or kUnmade where the row is yet to come.
    int64_t rows_ = 0;  ///< If they outnumber the cache's slots, the arrays hold none of them.
    bool has_slots_ = false;  ///< Whether slots_ has been filled since the last release.
    std::atomic<bool> is_settled_ = true;

   public:
    /// From the next batch on, its slots go to these arrays.
    void publish_to(uint32_t* by_id, uint32_t* by_distinct) {
      by_id_ = by_id;
      by_distinct_ = by_distinct;
    }
  };

  RowCache(MemoryPool& pool, const SpillPlan& plan, const RowStore& rows, int64_t state_width,
           int64_t key_count, RowTraffic::MakeRows make_rows);

  /// For a batch buffer whose slots go to these arrays on the device. It grows beyond
  /// `planned_rows` if a batch has more.
  Claim& add_claim(MemoryPool& pool, int64_t planned_rows, uint32_t* by_id, uint32_t* by_distinct);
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
  static constexpr uint32_t kInStore = SlotClock::kEnd;
  static constexpr uint32_t kUnmade = kInStore + 1;

  /// What fill() works with, each as long as the largest claim.
  enum List { kMissing, kTaken, kVictims, kLists };

  /// Returns the bytes that this adds.
  int64_t lengthen_lists(int64_t length);
  std::span<uint32_t> list(List which, int64_t length);

  /// Under the lock. A failure leaves rows half moved, so every later call fails with it too.
  void exclusively(absl::FunctionRef<void()> work);
  void release(Claim& claim);
  /// Returns whether it got all of its rows.
  bool fill(Stream& stream, Claim& claim);
  void fill_at_any_cost(Stream& stream, Claim& claim);
  /// Claims those of its rows that are on the device, and notes where the others are. Returns how
  /// many those are.
  int64_t claim_resident(Claim& claim);
  /// Fills `numbers` with claimed slots. Returns how many of them, at the end, hold changed rows.
  /// The others are empty.
  int64_t take_slots(Stream& stream, std::span<uint32_t> numbers);
  /// For rows that leave their slots unchanged.
  void drop(std::span<const uint32_t> numbers);
  void publish(Stream& stream, Claim& claim);

  RowStore rows_;
  int64_t capacity_;
  int64_t key_count_;
  ThreadTeam team_;
  KeyDirectory directory_;
  SlotClock slots_;
  RowTraffic traffic_;
  int64_t copy_rows_;
  /// These two are staging memory.
  std::byte* copies_;  ///< Of records, for read() and write().
  uint8_t* marks_;     ///< A copy of the RowStore's, by slot.

  std::mutex mutex_;
  std::exception_ptr failure_;
  std::deque<Claim> claims_;
  std::unique_ptr<uint32_t[]> lists_;
  int64_t list_length_ = 0;
  SpillFigures figures_;
};

}  // namespace hotrow
