#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <span>

#include "embedding/thread_team.h"

namespace hotrow {

/// What the host knows of a cache's slots, and the choice of those whose rows must leave. A hand
/// goes round them, and a row survives it once for each recent batch that found it there. The
/// choice does not depend on the number of threads.
class SlotClock {
 public:
  /// It has no initial values, so that the memory of slots that were never used stays untouched.
  struct Slot {
    uint32_t key;
    uint32_t place;  ///< Of its last copy in the store.
    uint8_t claims;
    uint8_t heat;
  };
  /// Numbers from here on stand for no slot.
  static constexpr uint32_t kEnd = 0x80000000;

  SlotClock(ThreadTeam& team, int64_t capacity) : team_(team), capacity_(capacity) {}

  /// Empties every slot. This comes before any other use.
  void reset();
  Slot& operator[](int64_t number) { return slots_[number]; }
  int64_t used() const { return used_; }
  int64_t unclaimed() const { return capacity_ - claimed_; }

  /// Counts a claim on each of these slots, and warms it. Threads may call it on different slots.
  void claim(std::span<const uint32_t> numbers);
  /// Ends a claim on each of these different slots, and passes over numbers that stand for none.
  void release(std::span<const uint32_t> numbers);
  /// Fills the start of `numbers` with slots that were never used, claimed. Returns how many.
  int64_t take_unused(std::span<uint32_t> numbers);
  /// Fills `numbers` with cold slots, claimed. All slots must be in use, and enough unclaimed.
  /// `passed` gets up to two ranges of slots, which contain them.
  void take_victims(std::span<uint32_t> numbers,
                    absl::FunctionRef<void(int64_t first, int64_t count)> passed);

 private:
  ThreadTeam& team_;
  int64_t capacity_;
  std::unique_ptr<Slot[]> slots_;
  int64_t used_ = 0;
  std::atomic<int64_t> claimed_ = 0;
  int64_t hand_ = 0;
};

}  // namespace hotrow
