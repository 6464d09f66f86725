#include <gtest/gtest.h>

#include <vector>

#include "backend/cuda/kernels/launch.h"

namespace hotrow::cuda {
namespace {

TEST(Grid, GivesEachItemAndLaneOneThread) {
  for (const int64_t items : {0, 1, 3, 8, 9, 257}) {
    for (const int64_t lanes : {1, 2, 3, 32, 33, 432}) {
      const Grid grid(items, lanes);
      std::vector<int> visits(items * lanes);
      for (uint32_t i = 0; i < grid.blocks() * kBlockThreads; ++i) {
        const Grid::Place place = grid.place(i / kBlockThreads, i % kBlockThreads);
        if (place.is_inside) ++visits.at(place.item * lanes + place.lane);
      }
      EXPECT_EQ(visits, std::vector(items * lanes, 1)) << items << " x " << lanes;
    }
  }
}

TEST(Grid, ReachesItemsBeyond32Bits) {
  constexpr int64_t kItems = int64_t{5} << 32;
  const Grid grid(kItems, 1);
  const Grid::Place last = grid.place(grid.blocks() - 1, kBlockThreads - 1);
  EXPECT_EQ(last.item, kItems - 1);
  EXPECT_TRUE(last.is_inside);
}

}  // namespace
}  // namespace hotrow::cuda
