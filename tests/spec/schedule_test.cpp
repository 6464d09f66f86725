#include "spec/schedule.h"

#include <gmock/gmock.h>

namespace hotrow {
namespace {

void expect_rates(const RateSchedule& schedule, const std::vector<double>& want) {
  std::vector<double> got;
  for (int64_t step = 1; step <= std::ssize(want); ++step) got.push_back(schedule.at(step));
  EXPECT_THAT(got, testing::Pointwise(testing::DoubleNear(1e-12), want));
}

TEST(RateSchedule, IsConstantByDefault) {
  expect_rates({2}, {2, 2, 2});
}

TEST(RateSchedule, WarmsUpAndDecaysAsTheReferenceDoes) {
  expect_rates({1, 4, 4, 4}, {.25, .5, .75, 1, .5625, .25, .0625, .0625, .0625});
  expect_rates({1, 0, 0, 4}, {.5625, .25, .0625, .0625});
}

TEST(RateSchedule, ReachesTheFullRateBetweenWarmUpAndDecay) {
  expect_rates({1, 4, 6, 3}, {.25, .5, .75, 1, 1, 1, 4.0 / 9, 1.0 / 9, 1.0 / 9});
  expect_rates({1, 0, 3, 2}, {1, 1, 1, .25, .25});
  expect_rates({1, 2}, {.5, 1, 1});
}

TEST(RateSchedule, DecaysToAFloor) {
  EXPECT_EQ((RateSchedule{0.004, 0, 0, 24000}.at(30000)), 1e-7);
}

TEST(RateSchedule, ChangesItsBaseRate) {
  expect_rates({.rate = 8, .warmup_steps = 4, .change_step = 3, .changed_rate = 4}, {2, 4, 3, 4});
}

}  // namespace
}  // namespace hotrow
