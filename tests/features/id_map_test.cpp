#include "features/id_map.h"

#include <limits>
#include <map>
#include <random>

#include "features/id_ranking.h"
#include "support/scratch.h"

namespace hotrow {
namespace {

using testing::ElementsAre;

/// One sparse feature with these bags.
class BagList final : public Dataset {
 public:
  explicit BagList(std::vector<std::vector<int64_t>> bags) : bags_(std::move(bags)) {}

  const Schema& schema() const override { return schema_; }
  int64_t rows() const override { return std::ssize(bags_); }
  BagLengths bag_lengths(int64_t /*feature*/) const override { return 4; }
  std::string describe() const override { return "bags"; }
  void read(std::span<const int64_t> rows, Batch& batch) const override {
    batch = {.rows = std::ssize(rows), .offsets = {0}};
    for (const int64_t row : rows) {
      batch.ids.insert(batch.ids.end(), bags_[row].begin(), bags_[row].end());
      batch.offsets.push_back(batch.ids.size());
    }
  }

 private:
  Schema schema_{{}, {"item"}, {}};
  std::vector<std::vector<int64_t>> bags_;
};

std::vector<int64_t> mapped_bag(const IdMap& map, const std::vector<int64_t>& ids) {
  Batch batch{.rows = 1, .offsets = {0, static_cast<uint32_t>(ids.size())}, .ids = ids};
  map.apply(batch);
  return batch.ids;
}

TEST(IdMap, ModuloIsNeverNegativeAndTakesMissingAsZero) {
  const IdMap map = IdMap::modulo({10});
  EXPECT_FALSE(map.has_vocabularies());
  EXPECT_THAT(mapped_bag(map, {-1, 10, 23, kMissingId, std::numeric_limits<int64_t>::max()}),
              ElementsAre(9, 0, 3, 0, 7));
}

TEST(IdMap, ModuloMatchesDivision) {
  std::mt19937_64 random(1);
  for (const int64_t size : {1LL, 2LL, 3LL, 65536LL, 40'000'000LL, 0x80000001LL, 0xFFFFFFFFLL}) {
    std::vector<int64_t> ids = {0, size - 1, size, size + 1, -size, 0xFFFFFFFF, 0x100000000};
    for (int i = 0; i < 3000; ++i) {
      ids.push_back(static_cast<int64_t>(random()) >> (i % 64));
      ids.push_back(static_cast<uint32_t>(random()));
    }
    std::vector<int64_t> want = ids;
    for (int64_t& id : want) id = (id % size + size) % size;
    EXPECT_EQ(mapped_bag(IdMap::modulo({size}), ids), want) << size;
  }
}

TEST(IdMap, EachFeatureHasItsOwnTable) {
  Batch batch{.rows = 2, .offsets = {0, 2, 2, 2, 3}, .ids = {7, 8, 7}};
  Batch copy = batch;
  IdMap::modulo({5, 3}).apply(batch);
  EXPECT_THAT(batch.ids, ElementsAre(2, 3, 1));
  IdMap::from_vocabularies({{8, 7}, {7}}).apply(copy);
  EXPECT_THAT(copy.ids, ElementsAre(3, 2, 2));
}

IdMap fit(const Dataset& train, int64_t min_count) {
  const IdMap empty = IdMap::without_ids(1);
  const RankingOptions options{.min_count = min_count,
                               .directory = std::filesystem::temp_directory_path()};
  return empty.extended(rank_ids(train, options, empty.vocabularies()).ids);
}

TEST(IdMap, FitRanksByCountThenIdAndKeepsMissingAndRareApart) {
  const BagList train({{9, 9, 9}, {}, {5, -4, kMissingId}, {kMissingId, 5, -4, 0}});
  const IdMap map = fit(train, 2);
  EXPECT_TRUE(map.has_vocabularies());
  EXPECT_THAT(map.vocabularies(), ElementsAre(ElementsAre(9, -4, 5)));
  EXPECT_THAT(map.table_rows(), ElementsAre(5));
  EXPECT_THAT(mapped_bag(map, {kMissingId, 0, 77, 9, -4, 5}), ElementsAre(0, 1, 1, 2, 3, 4));
  EXPECT_THAT(fit(train, 4).table_rows(), ElementsAre(2));
}

TEST(IdMap, FitCountsEveryRowOnce) {
  std::vector<std::vector<int64_t>> bags(40'001, {7});
  EXPECT_THAT(fit(BagList(bags), 40'001).table_rows(), ElementsAre(3));
  EXPECT_THAT(fit(BagList(bags), 40'002).table_rows(), ElementsAre(2));
}

TEST(RankIds, IsExactInAnyMemory) {
  std::mt19937_64 random(2);
  std::vector<std::vector<int64_t>> bags(60'000);
  const std::vector<std::vector<int64_t>> known = {{-100, 5}};
  std::map<int64_t, int64_t> counts;
  for (auto& bag : bags) {
    const uint64_t range = uint64_t{2} << random() % 19;
    bag = {static_cast<int64_t>(random() % range) - 100, kMissingId};
    if (bag[0] != -100 && bag[0] != 5) ++counts[bag[0]];
  }
  std::vector<std::pair<int64_t, int64_t>> want;
  for (const auto& [id, count] : counts) {
    if (count >= 2) want.emplace_back(-count, id);
  }
  std::ranges::sort(want);

  const ScratchDir scratch;
  for (const int64_t bytes : {1 << 30, 1 << 14}) {
    for (const int64_t most : {std::ssize(want) + 1, int64_t{777}, int64_t{0}}) {
      const IdRanking ranking = rank_ids(BagList(bags), {2, most, bytes, scratch.path()}, known);
      std::vector<std::pair<int64_t, int64_t>> got;
      got.reserve(ranking.ids.size());
      for (const CountedId& id : ranking.ids) got.emplace_back(-id.count, id.id);
      EXPECT_EQ(got, std::vector(want.begin(), want.begin() + std::min(most, std::ssize(want))));
      EXPECT_EQ(ranking.distinct, counts.size());
      EXPECT_EQ(ranking.eligible, want.size());
    }
  }
  // Only the small memory needs the directory.
  EXPECT_NO_THROW(rank_ids(BagList(bags), {.directory = scratch.path() / "absent"}));
  EXPECT_THROW(rank_ids(BagList(bags), {2, 9, 1 << 14, scratch.path() / "absent"}), DataError);
}

TEST(IdMap, RefusesImpossibleTables) {
  EXPECT_THAT([] { IdMap::modulo({3, 0}); },
              throws_with<OptionError>("Embedding table 1", "0 rows"));
  EXPECT_THAT([] { IdMap::modulo({int64_t{1} << 32}); }, throws_with<OptionError>("4294967296"));
  EXPECT_THAT([] { IdMap::from_vocabularies({{4, 5, 4}}); }, throws_with<DataError>("id 4"));
}

}  // namespace
}  // namespace hotrow
