#include "embedding/thread_team.h"

#include <gmock/gmock.h>

#include <chrono>
#include <stdexcept>

#include "base/stopwatch.h"

namespace hotrow {
namespace {

TEST(ThreadTeam, VisitsEachIndexOnceInLoopAfterLoop) {
  ThreadTeam team(4);
  std::vector<int> visits(1000);
  for (int64_t count = 0; count <= 1000; ++count) {
    team.share(count, 7, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) ++visits[i];
    });
  }
  for (int i = 0; i < 1000; ++i) ASSERT_EQ(visits[i], 1000 - i);
}

TEST(ThreadTeam, AllOfItsThreadsWorkAtOnceAlsoAfterSleeping) {
  ThreadTeam team(4);
  for (int round = 0; round < 2; ++round) {
    std::atomic<int> inside = 0;
    std::atomic<int> met_all = 0;
    team.share(4, 1, [&](int64_t, int64_t) {
      ++inside;
      for (const Stopwatch watch; inside < 4 && watch.seconds() < 20;) std::this_thread::yield();
      if (inside == 4) ++met_all;
    });
    EXPECT_EQ(met_all, 4);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

TEST(ThreadTeam, AFailureReachesTheCallerOnce) {
  ThreadTeam team(3);
  const auto fail_at_5 = [](int64_t begin, int64_t) {
    if (begin == 5) throw std::runtime_error("five");
  };
  EXPECT_THROW(team.share(100, 1, fail_at_5), std::runtime_error);
  EXPECT_NO_THROW(team.share(5, 1, fail_at_5));
}

TEST(ThreadTeam, SelectsInOrderAsManyAsFit) {
  constexpr int64_t kCount = 3 * ThreadTeam::kScanPiece + 5;
  // All of the first piece, none of the second, and some of the others.
  const auto wanted = [](int64_t i) {
    return i < ThreadTeam::kScanPiece || (i >= 2 * ThreadTeam::kScanPiece && i % 3 == 0);
  };
  ThreadTeam team(3);
  for (const size_t room : {0, 9, 4096, 5000, 20'000}) {
    std::vector<uint32_t> want;
    for (int64_t i = 0; i < kCount && want.size() < room; ++i) {
      if (wanted(i)) want.push_back(2 * i);
    }
    std::vector<uint32_t> out(room + 1, 1);
    const auto got =
        team.select(kCount, wanted, [](int64_t i) { return 2 * i; }, {out.data(), room});
    EXPECT_EQ(std::vector(got.begin(), got.end()), want);
    EXPECT_EQ(out[want.size()], 1U);
  }
}

}  // namespace
}  // namespace hotrow
