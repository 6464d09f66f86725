#include "embedding/sharding_plan.h"

#include <random>

#include "embedding/own_tables.h"
#include "support/scratch.h"

namespace hotrow {
namespace {

constexpr int64_t kGiB = int64_t{1} << 30;
constexpr Optimizer kAdagrad{OptimizerKind::kAdagrad};

TableGroup mlperf_tables(int64_t most_rows) {
  const std::vector<int64_t> rows = {
      40000000, 39060,    17295,    7424,     20265,  3,     7122, 1543, 63,
      40000000, 3067956,  405282,   10,       2209,   11938, 155,  4,    976,
      14,       40000000, 40000000, 40000000, 590152, 12973, 108,  36};
  const std::vector<int64_t> bags = {3, 2, 1, 2, 6, 1, 1,  1,   1,  7,  3, 8, 1,
                                     6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1};
  std::vector<OwnTable> tables;
  tables.reserve(rows.size());
  for (size_t i = 0; i < rows.size(); ++i)
    tables.push_back({std::min(rows[i], most_rows), bags[i]});
  return own_tables(tables, {.dim = 128});
}

ShardingPlan plan_for(const TableGroup& config, const std::vector<int64_t>& budgets,
                      Sharding sharding = Sharding::kAuto) {
  return plan_sharding(config, kAdagrad, {2048, std::vector<BagLengths>(config.tables.size(), 1)},
                       budgets, sharding);
}

int64_t bytes_on(const ShardingPlan& plan, const TableGroup& config, int rank) {
  int64_t rows = 0;
  for (const auto& shards : {plan.replicated(), plan.owned_by(rank)}) {
    for (const auto& [table, share] : shards) rows += share.local_rows(config.tables[table].rows);
  }
  return rows * (8 * config.dim + 1);
}

TEST(RowShare, NumbersItsRowsWithoutGapsAndSpreadsTheFirstOnes) {
  for (const RowShare share : {RowShare{}, {0, 1}, {100, 57}, {128, 128}}) {
    std::vector<int> uses(share.local_rows(512));
    int among_first = 0;
    for (uint32_t row = 0; row < 512; ++row) {
      if (!share.holds(row)) continue;
      ++uses.at(share.local_of(row));
      EXPECT_EQ(share.row_of(share.local_of(row)), row);
      among_first += row < 32 ? 1 : 0;
    }
    EXPECT_THAT(uses, testing::Each(1));
    EXPECT_NEAR(among_first, share.width / 8.0, 2);
  }
}

TEST(ShardingPlan, AmpleMemoryDoesNotDecideWhoHoldsWhat) {
  const TableGroup config = mlperf_tables(100'000);
  const ShardingPlan one = plan_for(config, {8 * kGiB + 1, 8 * kGiB, 8 * kGiB});
  const ShardingPlan other = plan_for(config, {8 * kGiB, 8 * kGiB, 9 * kGiB});
  for (int rank = 0; rank < 3; ++rank)
    EXPECT_EQ(bytes_on(one, config, rank), bytes_on(other, config, rank));
}

TEST(ShardingPlan, BalancesTheMlperfModelsLookups) {
  const TableGroup config = mlperf_tables(40'000'000);
  for (const int ranks : {2, 3, 4, 8}) {
    const ShardingPlan plan = plan_for(config, std::vector(ranks, 240 * kGiB / ranks));
    std::vector<double> loads(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      for (const auto& [table, share] : plan.owned_by(rank))
        loads[rank] += config.lookups[table].multi_hot_size * share.width / 256.0;
    }
    EXPECT_LT(std::ranges::max(loads), 1.25 * std::reduce(loads.begin(), loads.end()) / ranks)
        << ranks;
    EXPECT_EQ(plan.replicated().size(), 10U) << "Those of up to 2,048 rows";
  }
}

TEST(ShardingPlan, SplitsATableInsideAsFewHostsAsItsLoadNeeds) {
  const TableGroup config = mlperf_tables(40'000'000);
  const ShardingPlan plan =
      plan_sharding(config, kAdagrad, {2112, std::vector<BagLengths>(26, 1)},
                    std::vector(64, 70 * kGiB), Sharding::kAuto, hosts_in_order(64, 8));
  std::vector<int> hosts_by_table(26);
  for (const auto& tables : plan.tables_by_host()) {
    for (const int64_t table : tables) ++hosts_by_table[table];
  }
  // 200 lookups are not replicated, so a host's fair share is 25.
  EXPECT_EQ(hosts_by_table[20], 4) << "100 lookups";
  EXPECT_LE(hosts_by_table[21], 2) << "27 lookups";
  EXPECT_LE(plan.vectors_of_hosts(), 22);
  for (int rank = 0; rank < 64; ++rank) {
    double lookups = 0;
    for (const auto& [table, share] : plan.owned_by(rank))
      lookups += config.lookups[table].multi_hot_size * share.width / 256.0;
    EXPECT_LT(lookups, 1.35 * 200 / 64) << rank;
  }
}

TEST(ShardingPlan, SplitsNoTableOfOneIdForItsLoad) {
  const TableGroup config = own_tables(std::vector<OwnTable>(3, {1'000'000}), {.dim = 16});
  EXPECT_EQ(plan_for(config, std::vector(16, kGiB)).vectors_of_ranks(), 3);
}

TEST(ShardingPlan, FillsCardsOfDifferentSizes) {
  const TableGroup config = mlperf_tables(7'300'000);
  const ShardingPlan plan = plan_for(config, {24 * kGiB, 16 * kGiB});
  EXPECT_GT(bytes_on(plan, config, 0) + bytes_on(plan, config, 1), 38 * kGiB);
  EXPECT_LE(bytes_on(plan, config, 0), 24 * kGiB);
  EXPECT_LE(bytes_on(plan, config, 1), 16 * kGiB);
}

TEST(ShardingPlan, GivesEveryRowOneHolderWithinTheBudgets) {
  auto engine = [source = std::mt19937(1)]() mutable { return static_cast<int64_t>(source()); };
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<OwnTable> tables(1 + engine() % 9);
    for (OwnTable& table : tables) table = {1 + engine() % (3 << engine() % 20), 1 + engine() % 50};
    const TableGroup config = own_tables(tables, {.dim = 4});
    std::vector<int64_t> budgets(2 + engine() % 5);
    // Uneven shares of 5% more than the tables, and room for a split table's last places.
    for (int64_t& budget : budgets) budget = 1 + engine() % 9;
    const int64_t shares = std::reduce(budgets.begin(), budgets.end());
    for (int64_t& budget : budgets)
      budget = (config.total_rows() * 21 / 20 * budget / shares + 2600) * 33;

    const ShardingPlan plan =
        plan_sharding(config, kAdagrad, {2048, std::vector<BagLengths>(config.tables.size(), 1)},
                      budgets, trial % 2 == 0 ? Sharding::kAuto : Sharding::kRow,
                      hosts_in_order(std::ssize(budgets), 1 + trial % 5));

    for (int rank = 0; rank < std::ssize(budgets); ++rank)
      EXPECT_LE(bytes_on(plan, config, rank), budgets[rank]) << trial;
    for (const auto& holders : plan.holders) {
      for (uint32_t row = 0; row < 256 && !holders.empty(); ++row) {
        ASSERT_EQ(std::ranges::count_if(
                      holders, [&](const auto& holder) { return holder.share.holds(row); }),
                  1)
            << trial;
      }
    }
  }
}

TEST(ShardingPlan, FitsWhereverSplittingEveryTableDoes) {
  const TableGroup config = mlperf_tables(40'000'000);
  int fitting = 0;
  for (const int ranks : {8, 64, 124, 128}) {
    for (const int64_t total : {196, 200, 206, 213}) {
      const std::vector budgets(ranks, total * kGiB / ranks);
      try {
        plan_for(config, budgets, Sharding::kRow);
      } catch (const TablesDoNotFit&) {
        continue;
      }
      ++fitting;
      const ShardingPlan plan = plan_for(config, budgets);
      for (int rank = 0; rank < ranks; ++rank)
        EXPECT_LE(bytes_on(plan, config, rank), budgets[rank]) << ranks << " ranks, " << total;
    }
  }
  EXPECT_GE(fitting, 10);
}

TEST(ShardingPlan, RefusesWithTheFigures) {
  const TableGroup config = mlperf_tables(40'000'000);
  EXPECT_THAT([&] { plan_for(config, {24 * kGiB, 16 * kGiB}); },
              throws_with<Error>("need 194.9 GiB", "have 40.0 GiB", "more ranks"));
  EXPECT_THAT([&] { plan_for(config, std::vector(8, 30 * kGiB), Sharding::kTable); },
              throws_with<Error>("does not fit whole on any rank", "--sharding auto"));
  EXPECT_THAT([&] { plan_for(config, std::vector(8, 80 * kGiB), Sharding::kReplicate); },
              throws_with<Error>("every rank"));
}

}  // namespace
}  // namespace hotrow
