#include "data/row_subset.h"

#include <gmock/gmock.h>

#include <cmath>

namespace hotrow {
namespace {

TEST(RowSubset, ListsItsRowsInOrderAcrossEmptyStretches) {
  for (const int64_t total : {0, 1, 63, 64, 1024, 9001}) {
    const auto is_in = [](int64_t row) { return row % 7 == 0 && row / 3000 != 1; };
    std::vector<int64_t> in;
    std::vector<int64_t> out;
    for (int64_t row = 0; row < total; ++row) (is_in(row) ? in : out).push_back(row);
    const RowSubset subset = RowSubset::where(total, is_in);
    EXPECT_EQ(subset.sample(total), in);
    EXPECT_EQ(subset.others().sample(total), out);
  }
}

TEST(RowSubset, ASpreadHasOneRowOfEachStretch) {
  const RowSubset subset = RowSubset::spread(1000, 100);
  ASSERT_EQ(subset.size(), 100);
  int64_t even = 0;
  for (int64_t i = 0; i < 100; ++i) {
    EXPECT_EQ(subset[i] / 10, i);
    even += subset[i] % 2 == 0 ? 1 : 0;
  }
  EXPECT_NEAR(even, 50, 20);
}

TEST(RowSubset, TheLatestRowsNeverShareATimeWithTheOthers) {
  const auto latest = [](const std::vector<double>& times, int64_t count) {
    return RowSubset::latest(std::ssize(times), count, [&](int64_t row) { return times[row]; })
        .sample(99);
  };
  using testing::ElementsAre;
  EXPECT_THAT(latest({5, NAN, 9, 1, 7}, 2), ElementsAre(2, 4));
  EXPECT_THAT(latest({1, 2, 2, 2, 2}, 1), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(latest({1, 1, 1, 1, 2}, 4), ElementsAre(4));
  EXPECT_THAT(latest({3, 3, 3}, 1), ElementsAre());
}

}  // namespace
}  // namespace hotrow
