#include "data/row_order.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "data/reading.h"

namespace hotrow {
namespace {

std::vector<int64_t> rows_at(const RowOrder& order, int64_t first, int64_t count) {
  std::vector<int64_t> rows(count);
  order.fill(first, rows);
  return rows;
}

TEST(RowOrder, IsTheIdentityWithoutShuffling) {
  EXPECT_EQ(rows_at({100, false, 1, 2}, 90, 10), row_range(90, 100));
  EXPECT_EQ(rows_at({int64_t{1} << 33, false, 1, 2}, 50, 200), row_range(50, 250));
}

TEST(RowOrder, VisitsEveryRowOnce) {
  for (const int64_t count : {0, 1, 2, 3, 63, 64, 65, 1000, 4096, 4097}) {
    auto rows = rows_at({count, true, 7, 0}, 0, count);
    std::ranges::sort(rows);
    EXPECT_EQ(rows, row_range(0, count));
  }
}

TEST(RowOrder, DependsOnlyOnSeedEpochAndPosition) {
  const auto rows = rows_at({1000, true, 7, 0}, 0, 1000);
  EXPECT_EQ(rows_at({1000, true, 7, 0}, 990, 10), std::vector(rows.begin() + 990, rows.end()));
  EXPECT_NE(rows_at({1000, true, 8, 0}, 0, 1000), rows);
  EXPECT_NE(rows_at({1000, true, 7, 1}, 0, 1000), rows);
}

TEST(RowOrder, MixesAFileThatIsSortedByLabel) {
  constexpr int64_t kRows = 20'000;
  constexpr int64_t kBatch = 400;
  const RowOrder order(kRows, true, 3, 0);
  for (int64_t first = 0; first < kRows; first += kBatch) {
    const auto clicks = std::ranges::count_if(rows_at(order, first, kBatch),
                                              [](int64_t row) { return row < kRows / 2; });
    // Five standard deviations of a fair binomial.
    EXPECT_NEAR(clicks, kBatch / 2.0, 5 * std::sqrt(kBatch / 4.0));
  }
}

TEST(RowOrder, ShufflesAHugeDataSetInRuns) {
  constexpr int64_t kRun = RowOrder::kRunRows;
  constexpr int64_t kRuns = RowOrder::kMostRowsShuffledSingly / kRun + 1;
  const RowOrder order(kRuns * kRun + 5, true, 1, 0);
  std::vector<char> seen(kRuns);
  int64_t unmoved = 0;
  for (int64_t run = 0; run < kRuns; ++run) {
    int64_t start = 0;
    order.fill(run * kRun, {&start, 1});
    seen.at(start / kRun) = start % kRun == 0;
    unmoved += start == run * kRun;
  }
  EXPECT_EQ(std::ranges::count(seen, 1), kRuns);
  EXPECT_LT(unmoved, 10);  // Poisson with mean 1.

  const auto rows = rows_at(order, (kRuns - 1) * kRun + 3, kRun + 2);
  const int64_t start = rows_at(order, (kRuns - 1) * kRun, 1)[0];
  EXPECT_EQ(std::vector(rows.begin(), rows.end() - 5), row_range(start + 3, start + kRun));
  EXPECT_EQ(std::vector(rows.end() - 5, rows.end()), row_range(kRuns * kRun, kRuns * kRun + 5));
}

}  // namespace
}  // namespace hotrow
