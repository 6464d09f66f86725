#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <bit>
#include <cstdint>

#include "base/portable.h"

// A kernel is a struct whose operator()(item, lane) is one thread's work. Threads share nothing, so
// tests run the same bodies over the same grids on the host. kernels.cu defines what is declared
// here for a GPU, and tests/simulated_gpu for the host.

namespace hotrow::cuda {

constexpr uint32_t kBlockThreads = 256;
constexpr uint32_t kWarpThreads = 32;

/// items x lanes threads. Neighbouring lanes share a warp, so they should touch neighbouring
/// memory.
class Grid {
 public:
  struct Place {
    int64_t item;
    int64_t lane;
    bool is_inside;
  };

  Grid(int64_t items, int64_t lanes) : items_(items), lanes_(lanes) {
    // A warp's width wastes the fewest threads on a row's ragged end. Few items need more than that
    // to fill a block.
    const uint64_t widest =
        std::max<uint64_t>(kWarpThreads, kBlockThreads / std::bit_ceil<uint64_t>(items));
    lane_bits_ = std::countr_zero(std::min(std::bit_ceil<uint64_t>(lanes), widest));
    blocks_across_ = ceil_div(lanes, block_lanes());
  }

  uint32_t blocks() const { return ceil_div(items_, kBlockThreads >> lane_bits_) * blocks_across_; }
  HOTROW_PORTABLE uint32_t block_lanes() const { return 1U << lane_bits_; }

  HOTROW_PORTABLE Place place(uint32_t block, uint32_t thread) const {
    const int64_t item =
        int64_t{block / blocks_across_} * (kBlockThreads >> lane_bits_) + (thread >> lane_bits_);
    const int64_t lane =
        (int64_t{block % blocks_across_} << lane_bits_) + (thread & (block_lanes() - 1));
    return {item, lane, item < items_ && lane < lanes_};
  }

 private:
  int64_t items_;
  int64_t lanes_;
  uint32_t lane_bits_;
  uint32_t blocks_across_;
};

template <class Body>
void launch(cudaStream_t stream, const Grid& grid, const Body& body);

/// For lanes that need one sum between them; there are at most kWarpThreads. Each computes
/// `part = body.measure(item, lane)`. Once all have, `part.sum` becomes the total over the item's
/// lanes, and each calls `body.finish(item, lane, part)`.
template <class Body>
void launch_with_lane_sum(cudaStream_t stream, const Grid& grid, const Body& body);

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
