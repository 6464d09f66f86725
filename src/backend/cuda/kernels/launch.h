#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <bit>
#include <cstdint>

#include "backend/cuda/kernels/packs.h"
#include "base/portable.h"

// A kernel is a struct whose operator()(item, lane) is one thread's work. Bodies share nothing, so
// tests run the same bodies over the same grids on the host. kernels.cu defines what is declared
// here for a GPU, and tests/simulated_gpu for the host.

namespace hotrow::cuda {

constexpr uint32_t kBlockBits = 8;
constexpr uint32_t kBlockThreads = 1 << kBlockBits;
/// AMD's wavefronts of 64 are used as two warps, so that sums round alike on every card.
constexpr uint32_t kWarpThreads = 32;
/// Of one launch. AMD's cards take fewer than 2^32 threads, and one table can have more elements.
constexpr uint32_t kMostBlocks = 1 << 15;
/// Of a launch whose size only the device knows. They fill the largest GPUs several times over, and
/// cost little if they find nothing to do.
constexpr uint32_t kMostCountedBlocks = 1 << 13;

/// items x lanes places, in tiles of one block's size. Each block takes every blocks()-th tile.
/// Neighbouring lanes share a warp, so they should touch neighbouring memory.
class Grid {
 public:
  struct Place {
    int64_t item;
    int64_t lane;
    bool is_inside;
  };

  struct Tile {
    int64_t first_item;
    int64_t first_lane;
    int64_t end_item;  ///< Of the whole grid.
  };

  // A warp's width wastes the fewest threads on a row's ragged end. Few items need more than that
  // to fill a block.
  Grid(int64_t items, int64_t lanes)
      : Grid(items, lanes,
             std::min(std::bit_ceil<uint64_t>(lanes),
                      std::max<uint64_t>(kWarpThreads, lanes_beside(items)))) {}

  /// A tile has all the items of its lanes. There are at most kBlockThreads.
  static Grid of_whole_lanes(int64_t items, int64_t lanes) {
    return {items, lanes, lanes_beside(items)};
  }

  /// For work that is sized for the fullest batch, since a replayed step does not know its own:
  /// only the first `*count >> shift` items are run. `count` is on the device.
  Grid up_to(const uint32_t* count, int shift = 0) const {
    Grid counted = *this;
    counted.count_ = count;
    counted.count_shift_ = shift;
    counted.blocks_ = std::min(blocks_, kMostCountedBlocks);
    return counted;
  }

  uint32_t blocks() const { return blocks_; }
  HOTROW_PORTABLE uint32_t block_lanes() const { return 1U << lane_bits_; }

  /// All threads of a block visit the same tiles, so they may wait for each other there.
  template <class Visit>
  HOTROW_PORTABLE void for_each_tile(uint32_t block, const Visit& visit) const {
    const int64_t items = count_ == nullptr ? items_ : least(items_, *count_ >> count_shift_);
    const uint32_t end = tiles(items);
    HOTROW_KEEP_LOOP
    for (uint32_t tile = block; tile < end; tile += blocks_) {
      visit(Tile{int64_t{tile / tiles_across_} << item_bits(),
                 int64_t{tile % tiles_across_} << lane_bits_, items});
    }
  }

  HOTROW_PORTABLE Place place(const Tile& tile, uint32_t thread) const {
    const int64_t item = tile.first_item + (thread >> lane_bits_);
    const int64_t lane = tile.first_lane + (thread & (block_lanes() - 1));
    return {item, lane, item < tile.end_item && lane < lanes_};
  }

 private:
  static uint64_t lanes_beside(int64_t items) {
    return kBlockThreads / std::bit_ceil<uint64_t>(items);
  }

  Grid(int64_t items, int64_t lanes, uint64_t tile_lanes)
      : items_(items),
        lanes_(lanes),
        lane_bits_(std::countr_zero(tile_lanes)),
        tiles_across_(ceil_div(lanes, block_lanes())),
        blocks_(std::min(tiles(items), kMostBlocks)) {}

  HOTROW_PORTABLE uint32_t item_bits() const { return kBlockBits - lane_bits_; }
  HOTROW_PORTABLE uint32_t tiles(int64_t items) const {
    return static_cast<uint32_t>((items + (1 << item_bits()) - 1) >> item_bits()) * tiles_across_;
  }

  int64_t items_;
  int64_t lanes_;
  uint32_t lane_bits_;
  uint32_t tiles_across_;
  uint32_t blocks_;
  int count_shift_ = 0;
  const uint32_t* count_ = nullptr;
};

template <class Body>
void launch(cudaStream_t stream, const Grid& grid, const Body& body);

/// For lanes that need one sum between them; there are at most kWarpThreads. Each computes
/// `part = body.measure(item, lane)`. Once all have, `part.sum` becomes the total over the item's
/// lanes, and each calls `body.finish(item, lane, part)`.
template <class Body>
void launch_with_lane_sum(cudaStream_t stream, const Grid& grid, const Body& body);

/// For a Grid::of_whole_lanes(). Adds up `body.measure(item, lane)` over the items, by halves, and
/// calls `body.finish(lane, sum)` once for each lane.
template <class Body>
void launch_with_item_sum(cudaStream_t stream, const Grid& grid, const Body& body);

/// Calls `body(item, team)` for each of `items`, with a warp as the team of backend/teams.h.
template <class Body>
void launch_teams(cudaStream_t stream, int64_t items, const Body& body);

/// Calls `body(item, block, shared)` for each of `items`, on all threads of a block, with a
/// `Body::Shared` in its shared memory. `block.each(f)` calls f(thread) on each thread and then
/// waits for all. Code outside those calls may only read, and must take the same way on all
/// threads. A `Block::Own<T>`, indexed by the thread, is a register that lasts from one call to the
/// next.
template <class Body>
void launch_blocks(cudaStream_t stream, int64_t items, const Body& body);

/// Sorts keys[0, count) stably by their low `bits`, and `values` with them. Then lists each
/// different key in `distinct`, and where it first stands in `starts`.
struct SortAndGroup {
  int64_t count = 0;
  int bits = 0;
  const uint32_t* keys = nullptr;
  const uint32_t* values = nullptr;
  uint32_t* sorted_keys = nullptr;
  uint32_t* sorted_values = nullptr;
  uint32_t* distinct = nullptr;
  uint32_t* starts = nullptr;
  uint32_t* distinct_count = nullptr;

  int64_t working_bytes() const;
  void queue(cudaStream_t stream, void* working, int64_t bytes) const;
};

/// Replaces each of values[0, count) by the sum of those before it.
struct PrefixSums {
  uint32_t* values = nullptr;
  int64_t count = 0;

  int64_t working_bytes() const;
  void queue(cudaStream_t stream, void* working, int64_t bytes) const;
};

}  // namespace hotrow::cuda
