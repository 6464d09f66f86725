#include "dist/watchdog.h"

#include "base/stopwatch.h"
#include "support/thread_ranks.h"

namespace hotrow {
namespace {

constexpr double kTimeout = 1.5;

/// As a library does that polls a device.
void spin(double seconds, const std::function<void()>& each_turn = [] {}) {
  for (const Stopwatch watch; watch.seconds() < seconds;) each_turn();
}

TEST(WatchdogDeathTest, ARankThatSpinsInAStepMakesNoProgress) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto hang = [](Job& job) {
    job.now_doing("training", Progress::kSteps);
    spin(20 * kTimeout);
  };
  EXPECT_EXIT(run_thread_ranks(2, hang, kTimeout), testing::ExitedWithCode(1),
              "No rank has made progress for 1.5 s .* rank 0 is training");
}

TEST(WatchdogDeathTest, FinishedStepsAreProgress) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto train = [] {
    const auto take_steps = [](Job& job) {
      job.now_doing("training", Progress::kSteps);
      spin(2 * kTimeout, [&] {
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        job.note_finished_step();
      });
    };
    run_thread_ranks(2, take_steps, kTimeout);
    _exit(0);
  };
  EXPECT_EXIT(train(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace hotrow
