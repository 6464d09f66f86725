#include "model/item_search.h"

#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "support/backends.h"

namespace hotrow {
namespace {

/// Small whole numbers, so that scores are exact and many of them tie.
std::vector<float> whole_vectors(int64_t count, uint32_t seed) {
  std::mt19937 engine(seed);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(engine() % 9) - 4;
  return values;
}

void expect_a_full_sort(Backend& backend, int64_t item_count, int64_t query_count, int64_t top) {
  constexpr int64_t kDim = 5;
  const std::vector<float> items = whole_vectors(item_count * kDim, 1);
  const std::vector<float> vectors = whole_vectors(query_count * kDim, 2);
  const auto is_hidden = [](int64_t query, int64_t item) {
    return query % 4 > 0 && item % (query % 4) == 0;
  };
  ItemSearch::Queries queries;
  for (int64_t query = 0; query < query_count; ++query) {
    std::vector<uint32_t> hidden;
    for (uint32_t item = 0; item < item_count; ++item) {
      if (is_hidden(query, item)) hidden.push_back(item);
    }
    queries.add(std::span(vectors).subspan(query * kDim, kDim), hidden);
    queries.bars.push_back(static_cast<float>(query % 11));
  }

  const ItemSearch::Results got = ItemSearch(backend, items, kDim).find(queries, top);

  for (int64_t query = 0; query < query_count; ++query) {
    std::vector<std::pair<float, uint32_t>> want, found;
    for (uint32_t item = 0; item < item_count; ++item) {
      const float* own = &vectors[query * kDim];
      if (!is_hidden(query, item))
        want.emplace_back(-std::inner_product(own, own + kDim, &items[item * kDim], 0.0F), item);
    }
    EXPECT_EQ(got.reached[query], std::ranges::count_if(want, [&](const auto& one) {
                return -one.first >= queries.bars[query];
              }));
    std::ranges::sort(want);
    want.resize(std::min(std::ssize(want), top));
    for (const ScoredItem& one : got.best[query]) found.emplace_back(-one.score, one.item);
    ASSERT_EQ(found, want) << "query " << query;
  }
}

TEST_P(EveryBackend, SearchAgreesWithAFullSortOverSeveralBlocksOfItems) {
  expect_a_full_sort(backend(), backend().cache_bytes() / 1024 + 77, 5, 10);
}

TEST_P(EveryBackend, SearchAgreesWithAFullSortOverSeveralBlocksOfQueries) {
  expect_a_full_sort(backend(), 70, 259, 7);
}

TEST_P(EveryBackend, SearchGivesAllItemsThatAreLeftIfThoseAreFewer) {
  expect_a_full_sort(backend(), 3, 4, 100);
}

}  // namespace
}  // namespace hotrow
