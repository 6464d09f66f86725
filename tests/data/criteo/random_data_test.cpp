#include "data/criteo/random_data.h"

#include <algorithm>
#include <cmath>

#include "data/criteo/criteo.h"
#include "data/reading.h"
#include "support/scratch.h"

namespace hotrow {
namespace {

const std::vector<int64_t> kRandomTables(kCriteo1TbTableRows.begin(), kCriteo1TbTableRows.end());

/// Expects that `hits` of `trials` is within five standard deviations of its chance.
void expect_share(int64_t hits, int64_t trials, double chance) {
  EXPECT_NEAR(hits, trials * chance, 5 * std::sqrt(trials * chance * (1 - chance)));
}

TEST(RandomData, ARowDependsOnlyOnSeedAndNumber) {
  const auto data = make_random_data(kRandomTables, 100, 5);
  const Batch all = read_all_rows(*data);
  const Batch one = read_rows(*make_random_data(kRandomTables, 50, 5), {41});
  for (int i = 0; i < 13; ++i) EXPECT_EQ(one.dense[i], all.dense[41 * 13 + i]);
  for (int i = 0; i < 26; ++i) EXPECT_EQ(one.ids[i], all.ids[i * 100 + 41]);
  EXPECT_EQ(one.labels[0], all.labels[41]);
  EXPECT_NE(read_all_rows(*make_random_data(kRandomTables, 100, 6)).ids, all.ids);
  EXPECT_THAT(data->describe(), testing::HasSubstr("random data"));
}

TEST(RandomData, HasTheStatedDistributions) {
  constexpr int64_t kRows = 10'000;
  Batch batch = read_all_rows(*make_random_data(kRandomTables, kRows, 1));
  expect_share(std::ranges::count(batch.labels, 1), kRows, 0.5);
  for (const double x : {-3.0, -1.0, 0.0, 0.3, 2.0}) {
    expect_share(std::ranges::count_if(batch.dense, [&](float value) { return value < x; }),
                 kRows * 13, std::erfc(-x / std::sqrt(2.0)) / 2);
  }
  for (int feature = 0; feature < 26; ++feature) {
    const auto ids = batch.ids_of(feature);
    const int64_t size = kRandomTables[feature];
    const int64_t third = size / 3;
    EXPECT_GE(std::ranges::min(ids), 0);
    EXPECT_LT(std::ranges::max(ids), size);
    expect_share(std::ranges::count_if(ids, [&](int64_t id) { return id < third; }), kRows,
                 static_cast<double>(third) / size);
  }
}

TEST(RandomData, NeedsASizeForEachTable) {
  EXPECT_THAT([] { make_random_data({5, 5}, 1, 0); },
              throws_with<OptionError>("2 embedding table sizes"));
}

}  // namespace
}  // namespace hotrow
