#include <gmock/gmock.h>

#include <array>
#include <cmath>

#include "embedding/table_fixture.h"

namespace hotrow {
namespace {

TEST_P(EveryBackend, WrittenRowsReadBackAndLeaveTheRest) {
  // Rows this wide are copied 262 at a time, so these span three blocks.
  constexpr int64_t kDim = 4001;
  const std::vector<int64_t> rows = {0, 1, 5, 261, 262, 263, 599};
  const std::vector<int64_t> others = {2, 260, 264, 598};
  EmbeddingTables tables(pool(), own_tables({{2}, {600}, {1}}, {.dim = kDim}), {});
  tables.initialize(stream(), 1);
  const auto untouched = [&] {
    return std::array{weights_of(stream(), tables, 0, {0, 1}),
                      weights_of(stream(), tables, 1, others),
                      weights_of(stream(), tables, 2, {0})};
  };
  const auto before = untouched();
  std::vector<float> weights(rows.size() * kDim);
  std::iota(weights.begin(), weights.end(), 1.0F);

  tables.write_rows(stream(), 1, rows, weights);

  EXPECT_TRUE(weights_of(stream(), tables, 1, rows) == weights);
  EXPECT_TRUE(untouched() == before);
  EXPECT_EQ(tables.touched_rows(stream(), 1), rows);
  EXPECT_THAT(tables.touched_rows(stream(), 0), testing::IsEmpty());
  EXPECT_THAT(tables.touched_rows(stream(), 2), testing::IsEmpty());
}

TEST_P(EveryBackend, TouchedRowsAccumulateUntilTheNextStart) {
  EmbeddingTables tables(pool(), own_tables({{9}}, {.dim = 1}), {});
  tables.initialize(stream(), 1);
  tables.write_rows(stream(), 0, std::vector<int64_t>{4}, std::vector<float>{1});
  tables.write_rows(stream(), 0, std::vector<int64_t>{2, 8}, std::vector<float>{2, 3});
  tables.write_rows(stream(), 0, {}, {});
  EXPECT_THAT(tables.touched_rows(stream(), 0), testing::ElementsAre(2, 4, 8));
  EXPECT_THAT(weights_of(stream(), tables, 0, {2, 4, 8}), testing::ElementsAre(2, 1, 3));
  EXPECT_THAT(weights_of(stream(), tables, 0, {}), testing::IsEmpty());

  tables.initialize(stream(), 1);
  EXPECT_THAT(tables.touched_rows(stream(), 0), testing::IsEmpty());
}

TEST_P(EveryBackend, InitialRowsAreUniformAndIndependent) {
  constexpr int64_t kRows = 1024;
  constexpr int64_t kDim = 33;
  constexpr int64_t kCount = kRows * kDim;
  EmbeddingTables tables(pool(), own_tables({{kRows}, {kRows}}, {.dim = kDim}), {});
  const auto initial = [&](uint64_t seed, int64_t table) {
    tables.initialize(stream(), seed);
    auto values = weights_of(stream(), tables, table, first_rows(kRows));
    for (float& value : values) value *= 32;  // The root of the rows.
    return values;
  };
  const auto values = initial(3, 0);

  // Each bound is five standard deviations.
  std::array<int, 16> bins{};
  for (const double value : values) {
    ASSERT_TRUE(value >= -1 && value < 1) << value;
    ++bins[static_cast<size_t>((value + 1) * 8)];
  }
  for (const int count : bins) EXPECT_NEAR(count, kCount / 16.0, 5 * std::sqrt(kCount / 16.0));

  const auto correlation = [&](const std::vector<float>& other, int64_t lag) {
    return 3 * std::inner_product(other.begin() + lag, other.end(), values.begin(), 0.0) / kCount;
  };
  const double bound = 5 / std::sqrt(kCount);
  EXPECT_NEAR(correlation(values, 1), 0, bound);
  EXPECT_NEAR(correlation(values, kDim), 0, bound);
  EXPECT_NEAR(correlation(initial(3, 1), 0), 0, bound);
  EXPECT_NEAR(correlation(initial(4, 0), 0), 0, bound);
}

}  // namespace
}  // namespace hotrow
