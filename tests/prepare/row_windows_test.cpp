#include "prepare/row_windows.h"

#include <numeric>

#include "support/scratch.h"

namespace hotrow {
namespace {

class DeafObserver final : public PrepareObserver {
  void say(const std::string& /*line*/) override {}
  void begin_stage(const std::string& /*title*/, const std::string& /*unit*/) override {}
  void show(int64_t /*done*/, int64_t /*total*/) override {}
  void end_stage(int64_t /*total*/) override {}
};

std::vector<int64_t> places_of(const Permutation& order, int64_t rows) {
  std::vector<int64_t> places(rows);
  order.fill(0, places);
  return places;
}

TEST(Permutation, GivesEachPlaceOnceAndLeavesLaterRowsAlone) {
  for (const int64_t count : {0, 1, 2, 3, 15, 16, 17, 1000, 4099}) {
    const auto places = places_of(Permutation(count, count), count + 1);
    std::vector<int> taken(count + 2);
    for (int64_t row = 0; row < count; ++row) ++taken.at(places[row]);
    EXPECT_EQ(std::count(taken.begin(), taken.end() - 2, 1), count);
    EXPECT_EQ(places[count], count);
  }
}

/// Pearson's statistic over its degrees of freedom, for pairs that should be uniform on a grid.
double unevenness(int64_t count, const auto& pair_of) {
  constexpr int64_t kSide = 32;
  std::vector<double> cells(kSide * kSide);
  for (int64_t i = 0; i + 1 < count; ++i) {
    const auto [x, y] = pair_of(i);
    ++cells[x * kSide / count * kSide + y * kSide / count];
  }
  const double expected = (count - 1.0) / cells.size();
  double sum = 0;
  for (const double cell : cells) sum += (cell - expected) * (cell - expected) / expected;
  return sum / ((kSide - 1) * (kSide - 1));
}

TEST(Permutation, MixesRegionsAndPartsNeighbours) {
  constexpr int64_t kCount = 50'021;
  const auto order = places_of(Permutation(kCount, 0), kCount);
  const auto other = places_of(Permutation(kCount, 1), kCount);
  // The statistic is 1 with a deviation of sqrt(2 / 961) = 0.046: these are five deviations.
  const auto expect_even = [](const auto& pair) { EXPECT_NEAR(unevenness(kCount, pair), 1, 0.23); };
  expect_even([&](int64_t i) { return std::pair(i, order[i]); });
  expect_even([&](int64_t i) { return std::pair(order[i], order[i + 1]); });
  expect_even([&](int64_t i) { return std::pair(order[i], other[i]); });
}

TEST(Buckets, HoldTheShuffledRowsForWindowsOfAnySize) {
  constexpr int32_t kRows = 5000;
  const ScratchDir dir;
  const auto file_of = [&](const char* name, const std::vector<int32_t>& words) {
    return dir.write(name, {reinterpret_cast<const char*>(words.data()), 4 * words.size()});
  };
  std::vector<int32_t> ids(kRows), values(14L * kRows);
  std::iota(ids.begin(), ids.end(), 0);
  for (const int64_t row : ids) values[14 * row] = row % 3 - 1;
  ColumnFiles columns;
  columns.values.add(file_of("values", values));
  const Path id_file = file_of("ids", ids);
  for (JoinedFiles& feature : columns.ids) feature.add(id_file);
  const Permutation order(kRows - 100, 3);
  const Step step(dir.path() / "dealt", false);
  DeafObserver observer;
  StageProgress progress(observer, "", StageProgress::kRows, kRows);

  Buckets::deal(columns, order, kRows, 700, 64 << 10, 3, step, progress);

  // As a rerun with less memory would read them.
  Buckets buckets = Buckets::find(step, kRows, 0).value();
  std::vector<RawRecord> rows(kRows);
  for (int64_t first = 0, end = 0; first < kRows; first = end) {
    end = std::min(first + 300, buckets.end_of(first));
    buckets.load(first, std::span(rows).subspan(first, end - first), 2);
  }
  const auto places = places_of(order, kRows);
  for (const int32_t row : ids) {
    ASSERT_EQ(rows[places[row]].ids.back(), row);
    ASSERT_EQ(rows[places[row]].label, row % 3 - 1);
  }
  buckets.drop_before(1500);
  EXPECT_TRUE(Buckets::find(step, kRows, 1400));
  EXPECT_FALSE(Buckets::find(step, kRows, 1399));
}

TEST(Step, ThatIsNotDurableIsForgottenByARestart) {
  const ScratchDir dir;
  const Step step(dir.path() / "step", false);
  EXPECT_FALSE(step.result());
  step.finish("12");
  EXPECT_EQ(step.result(), "12");
  dir.write("step/finished", "boot 00000000-0000-0000-0000-000000000000\n12");
  EXPECT_FALSE(step.result());
}

}  // namespace
}  // namespace hotrow
