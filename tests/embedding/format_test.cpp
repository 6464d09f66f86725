// Saved models recompute these values. If one changes, every model saved before predicts wrongly.

#include <gmock/gmock.h>

#include "embedding/table_fixture.h"

namespace hotrow {
namespace {

TEST(ModelFormat, RandomKeysAreFixed) {
  EXPECT_EQ(mix64(0x9E3779B97F4A7C15), 0xE220A8397B1DCDAF);  // SplitMix64's first output for 0.
  const RandomKey key = RandomKey{42}.at(1).at(2);
  EXPECT_EQ(key.value, 0x5CDDF5CF6210A9FCU);
  EXPECT_EQ(key.unit(), 0x1.7377d73d8842cp-2);
  EXPECT_EQ(key.below(1'000'003), 362762U);
  EXPECT_EQ(key.symmetric(7), 0x1.25ade8p-2F);
}

TEST_P(EveryBackend, InitialRowsAreFixed) {
  EmbeddingTables tables(pool(), own_tables({{7}, {16}}, {.dim = 3}), {});
  tables.initialize(stream(), 42);
  EXPECT_THAT(weights_of(stream(), tables, 1, {5}),
              testing::ElementsAre(-0x1.ab636p-3F, -0x1.852a2p-5F, 0x1.01fba8p-4F));
}

TEST_P(EveryBackend, InitialRowsWithABoundDoNotDependOnTableSizes) {
  EmbeddingTables tables(pool(), own_tables({{9}, {1000, 1, 0.5F}}, {.dim = 3}), {});
  tables.initialize(stream(), 42);
  // Twice those above, whose bound is 1 / sqrt(16).
  EXPECT_THAT(weights_of(stream(), tables, 1, {5}),
              testing::ElementsAre(-0x1.ab636p-2F, -0x1.852a2p-4F, 0x1.01fba8p-3F));
}

TEST_P(EveryBackend, HashedBagsAreFixedWhateverTheSeed) {
  const auto bag = [&](MultiHotDistribution distribution, uint64_t seed) {
    EmbeddingTables tables(
        pool(),
        own_tables({{7}, {1'000'003, 5}}, {.dim = 1, .multi_hot_distribution = distribution}), {});
    tables.initialize(stream(), seed);
    return looked_up(pool(), stream(), tables, 1, {77});
  };
  EXPECT_THAT(bag(MultiHotDistribution::kUniform, 1),
              testing::ElementsAre(77, 346550, 904022, 321819, 555909));
  EXPECT_THAT(bag(MultiHotDistribution::kPareto, 2), testing::ElementsAre(77, 68, 0, 92, 9));
}

}  // namespace
}  // namespace hotrow
