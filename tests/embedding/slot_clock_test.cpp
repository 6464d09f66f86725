#include "embedding/slot_clock.h"

#include <gtest/gtest.h>

#include <random>

namespace hotrow {
namespace {

TEST(SlotClock, ThreadsChooseWhatAHandThatTakesOneSlotAtATimeWould) {
  constexpr int64_t kSlots = 30'011;
  ThreadTeam team(3);
  SlotClock clock(team, kSlots);
  clock.reset();
  std::vector<uint32_t> held(kSlots + 1);
  ASSERT_EQ(clock.take_unused(held), kSlots);
  held.back() = SlotClock::kEnd;
  std::vector<int> heat(kSlots);
  int64_t hand = 0;
  std::mt19937 engine(1);
  for (int round = 0; round < 60; ++round) {
    clock.release(held);
    held.clear();
    std::vector<bool> is_held(kSlots);
    for (uint32_t slot = 0; slot < kSlots; ++slot) {
      if (slot % 100 != 0 && engine() % 4 != 0) continue;
      held.push_back(slot);
      is_held[slot] = true;
      heat[slot] = std::min(heat[slot] + 1, 15);
    }
    clock.claim(held);
    ASSERT_EQ(clock.unclaimed(), kSlots - std::ssize(held));

    // Taking every slot that is left needs several turns of the hand.
    const int64_t counts[] = {1, 700, 12'000, clock.unclaimed()};
    std::vector<uint32_t> got(counts[round % 20 == 19 ? 3 : round % 3]);
    std::vector<bool> is_passed(kSlots);
    clock.take_victims(got, [&](int64_t first, int64_t count) {
      std::fill_n(is_passed.begin() + first, count, true);
    });

    std::vector<uint32_t> want;
    for (; want.size() < got.size(); hand = (hand + 1) % kSlots) {
      ASSERT_TRUE(is_passed[hand]);
      if (is_held[hand] || std::exchange(heat[hand], std::max(heat[hand] - 1, 0)) > 0) continue;
      want.push_back(hand);
      is_held[hand] = true;
    }
    ASSERT_EQ(got, want) << round;
    held.insert(held.end(), got.begin(), got.end());
  }
}

}  // namespace
}  // namespace hotrow
