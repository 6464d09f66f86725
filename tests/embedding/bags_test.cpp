#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "embedding/reference_bags.h"
#include "embedding/table_fixture.h"
#include "support/fixtures.h"
#include "support/scratch.h"

namespace hotrow {
namespace {

struct NumPyMaps {
  TableGroup config;
  std::vector<std::vector<int64_t>> maps;
};

std::vector<NumPyMaps> numpy_maps() {
  const auto reference =
      nlohmann::json::parse(std::ifstream(fixtures_directory() / "reference.json"));
  std::vector<NumPyMaps> cases;
  for (const auto& json : reference["multi_hot"]) {
    TableGroup config{.dim = 1, .exact_multi_hot = true};
    if (json["distribution"] == "pareto")
      config.multi_hot_distribution = MultiHotDistribution::kPareto;
    std::vector<OwnTable> tables(json["sizes"].size());
    for (size_t i = 0; i < tables.size(); ++i)
      tables[i] = {json["table_rows"][i], json["sizes"][i]};
    cases.push_back({own_tables(tables, config), json["maps"]});
  }
  EXPECT_EQ(cases.size(), 3U);
  return cases;
}

TEST(ReferenceBagDraws, AreNumPys) {
  for (const auto& [config, maps] : numpy_maps()) {
    ReferenceBagDraws draws(config.multi_hot_distribution);
    for (size_t i = 0; i < maps.size(); ++i) {
      const Table& table = config.tables[i];
      std::vector<int64_t> got;
      for (int64_t row = 0; row < table.rows; ++row) {
        got.push_back(row);
        for (int64_t k = 1; k < config.lookups[i].multi_hot_size; ++k)
          got.push_back(draws.next(table.rows));
      }
      EXPECT_EQ(got, maps[i]) << "table " << i;
    }
  }
}

TEST_P(EveryBackend, ExactBagsAreTheReferencesMaps) {
  for (const auto& [config, maps] : numpy_maps()) {
    EmbeddingTables tables(pool(), config, {});
    tables.initialize(stream(), 9);
    for (size_t i = 0; i < maps.size(); ++i) {
      EXPECT_EQ(looked_up(pool(), stream(), tables, i, first_rows(config.tables[i].rows)), maps[i])
          << "table " << i;
    }
  }
}

TEST_P(EveryBackend, ExpandedCountsAreThoseOfTheLookups) {
  for (const bool exact : {false, true}) {
    EmbeddingTables tables(pool(), own_tables({{3}, {5, 4}}, {.dim = 1, .exact_multi_hot = exact}),
                           {});
    tables.initialize(stream(), 0);
    std::vector<double> want(5);
    for (const int64_t row : looked_up(pool(), stream(), tables, 1, {4, 1, 4})) ++want.at(row);
    ReferenceBagDraws draws(MultiHotDistribution::kUniform);
    EXPECT_EQ(expand_counts(tables.config(), 1, {0, 1, 0, 0, 2}, draws), want);
  }
}

TEST_P(EveryBackend, BatchesBeyondThePlanGrowUpToTheLimit) {
  EmbeddingTables tables(pool(), own_tables({{3, 1024}}, {.dim = 1}), {});
  tables.initialize(stream(), 0);
  MemoryPool counting(backend(), MemoryPool::kCountOnly);
  EXPECT_THAT([&] { DeviceBags(counting, tables, {1 << 20, {2}}); },
              throws_with<OptionError>("2,147,483,648 ids", "--batch_size"));

  DeviceBags bags(pool(), tables, {1, {2}});
  const Batch batch{.rows = 1, .offsets = {0, 3}, .ids = {0, 1, 2}};
  bags.load(stream(), batch, true);
  const std::vector<uint32_t> keys = stream().download(bags.index().keys, 3 * int64_t{1024});
  for (const uint32_t id : {0, 1, 2}) EXPECT_EQ(keys[id * size_t{1024}], id);

  const Batch huge{.rows = 1, .offsets = {0, 1 << 21}, .ids = std::vector<int64_t>(1 << 21)};
  EXPECT_THAT([&] { bags.load(stream(), huge, true); },
              throws_with<OptionError>("2,147,483,648 ids"));
}

TEST(BagLengths, BoundAnyRowsAndPlanForTheDensestStretch) {
  std::vector<int64_t> lengths(20'000, 1);
  lengths[5] = 4096;
  std::fill_n(lengths.begin() + 4096, 2048, 30);
  BagMeter meter;
  for (const int64_t length : lengths) meter.add(length);
  const BagLengths bags = meter.lengths();

  std::ranges::sort(lengths, std::greater());
  for (const int64_t rows : {1, 2, 1000, 8192, 20'000}) {
    const int64_t longest_rows = std::reduce(lengths.begin(), lengths.begin() + rows);
    EXPECT_GE(bags.most(rows), longest_rows) << rows;
    EXPECT_LE(bags.planned(rows), 2 * longest_rows) << rows;
  }
  EXPECT_GE(bags.planned(2048), 2048 * 30);
  EXPECT_EQ(BagLengths(3).planned(100), 300);
}

}  // namespace
}  // namespace hotrow
