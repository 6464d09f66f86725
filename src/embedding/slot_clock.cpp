#include "embedding/slot_clock.h"

namespace hotrow {
namespace {

constexpr uint8_t kMostHeat = 15;

bool is_cold(const SlotClock::Slot& slot) {
  return (slot.claims | slot.heat) == 0;
}

}  // namespace

void SlotClock::reset() {
  if (!slots_) slots_ = std::make_unique_for_overwrite<Slot[]>(capacity_);
  claimed_ = used_ = hand_ = 0;
}

void SlotClock::claim(std::span<const uint32_t> numbers) {
  for (const uint32_t number : numbers) __builtin_prefetch(&slots_[number].claims);
  int64_t claimed = 0;
  for (const uint32_t number : numbers) {
    Slot& slot = slots_[number];
    claimed += slot.claims++ == 0 ? 1 : 0;
    slot.heat += slot.heat < kMostHeat ? 1 : 0;
  }
  claimed_ += claimed;
}

void SlotClock::release(std::span<const uint32_t> numbers) {
  team_.share(std::ssize(numbers), ThreadTeam::kScanPiece, [&](int64_t begin, int64_t end) {
    constexpr int64_t kAhead = 32;
    int64_t freed = 0;
    for (int64_t i = begin; i < end; ++i) {
      if (i + kAhead < end && numbers[i + kAhead] < kEnd)
        __builtin_prefetch(&slots_[numbers[i + kAhead]].claims);
      if (numbers[i] < kEnd) freed += --slots_[numbers[i]].claims == 0 ? 1 : 0;
    }
    claimed_ -= freed;
  });
}

int64_t SlotClock::take_unused(std::span<uint32_t> numbers) {
  const int64_t count = std::min(std::ssize(numbers), capacity_ - used_);
  team_.share(count, ThreadTeam::kScanPiece, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) slots_[numbers[i] = used_ + i] = {.claims = 1};
  });
  used_ += count;
  claimed_ += count;
  return count;
}

void SlotClock::take_victims(std::span<uint32_t> numbers,
                             absl::FunctionRef<void(int64_t, int64_t)> passed) {
  claimed_ += std::ssize(numbers);
  const int64_t start = hand_;
  int64_t travel = 0;
  // The threads look at a stretch ahead of the hand, which then moves to the last slot that it
  // needs.
  for (int64_t stretch = 2 * std::ssize(numbers); !numbers.empty();) {
    Slot* const ahead = &slots_[hand_];
    int64_t count = std::min(stretch, capacity_ - hand_);
    const std::span<uint32_t> found = team_.select(
        count, [ahead](int64_t i) { return is_cold(ahead[i]); },
        [hand = hand_](int64_t i) { return hand + i; }, numbers);
    numbers = numbers.subspan(found.size());
    if (numbers.empty()) count = found.back() + 1 - hand_;
    team_.share(count, ThreadTeam::kScanPiece, [ahead](int64_t begin, int64_t end) {
      for (Slot& slot : std::span(ahead + begin, ahead + end)) {
        // Arithmetic, since no processor could predict a branch here.
        const auto is_free = static_cast<uint8_t>(slot.claims == 0);
        const auto is_taken = static_cast<uint8_t>(is_cold(slot));
        slot.heat -= is_free - is_taken;
        slot.claims += is_taken;
      }
    });
    hand_ = (hand_ + count) % capacity_;
    travel += count;
    // Twice what the rest would take at this stretch's rate makes another round unlikely.
    stretch =
        std::min(2 * std::ssize(numbers) * ceil_div(count, std::ssize(found) + 1), 4 * stretch);
  }
  travel = std::min(travel, capacity_);
  const int64_t to_end = std::min(travel, capacity_ - start);
  if (to_end > 0) passed(start, to_end);
  if (travel > to_end) passed(0, travel - to_end);
}

}  // namespace hotrow
