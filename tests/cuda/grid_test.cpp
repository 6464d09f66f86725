#include <gtest/gtest.h>

#include <vector>

#include "backend/cuda/kernels/launch.h"

namespace hotrow::cuda {
namespace {

/// How often each of `items` x `lanes` places is run.
std::vector<int> visits_of(const Grid& grid, int64_t items, int64_t lanes) {
  std::vector<int> visits(items * lanes);
  for (uint32_t block = 0; block < grid.blocks(); ++block) {
    grid.for_each_tile(block, [&](const Grid::Tile& tile) {
      for (uint32_t thread = 0; thread < kBlockThreads; ++thread) {
        const Grid::Place place = grid.place(tile, thread);
        if (place.is_inside) ++visits.at(place.item * lanes + place.lane);
      }
    });
  }
  return visits;
}

TEST(Grid, GivesEachItemAndLaneOneThread) {
  for (const int64_t items : {0, 1, 3, 8, 9, 257}) {
    for (const int64_t lanes : {1, 2, 3, 32, 33, 432}) {
      const std::vector once(items * lanes, 1);
      EXPECT_EQ(visits_of({items, lanes}, items, lanes), once) << items << " x " << lanes;
      if (items > kBlockThreads) continue;
      EXPECT_EQ(visits_of(Grid::of_whole_lanes(items, lanes), items, lanes), once);
    }
  }
}

TEST(Grid, StopsAtTheCountOrAtItsOwnEnd) {
  // The last has more tiles than blocks, whose number a row's three tiles do not divide.
  for (const uint32_t items : {0, 1, 9, 30'001}) {
    const std::vector once(items * size_t{65}, 1);
    const uint32_t count = 4 * items + 3;
    EXPECT_EQ(visits_of(Grid(1 << 26, 65).up_to(&count, 2), items, 65), once) << items;
    EXPECT_EQ(visits_of(Grid(items, 65).up_to(&count), items, 65), once) << items;
  }
}

TEST(Grid, ReachesItemsBeyond32BitsWithFewerThreads) {
  constexpr int64_t kItems = int64_t{5} << 32;
  const Grid grid(kItems, 1);
  EXPECT_LT(int64_t{grid.blocks()} * kBlockThreads, int64_t{1} << 32);
  Grid::Place last{};
  grid.for_each_tile(grid.blocks() - 1,
                     [&](const Grid::Tile& tile) { last = grid.place(tile, kBlockThreads - 1); });
  EXPECT_EQ(last.item, kItems - 1);
  EXPECT_TRUE(last.is_inside);
}

}  // namespace
}  // namespace hotrow::cuda
