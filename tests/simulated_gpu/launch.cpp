// Runs the kernels' own bodies on the host, over the grids that a GPU would get.

#include <algorithm>
#include <atomic>
#include <cstring>
#include <numeric>
#include <utility>
#include <vector>

#include "backend/cuda/kernels/all.h"
#include "backend/cuda/status.h"
#include "simulated_gpu/simulated_gpu.h"

namespace hotrow::cuda {
namespace {

/// Calls visit(i) for each i below `count`, upwards or downwards at random. A body that depends on
/// the order of threads then gives results that do not repeat.
template <class Visit>
void in_either_order(uint32_t count, const Visit& visit) {
  static std::atomic<uint64_t> draws = 0;
  const bool downwards = RandomKey{1}.at(draws++).below(2) == 1;
  for (uint32_t i = 0; i < count; ++i) visit(downwards ? count - 1 - i : i);
}

/// Calls run_tile(tile) for each tile of each block.
template <class Body, class RunTile>
void launch_tiles(cudaStream_t stream, const Grid& grid, const RunTile& run_tile) {
  static_assert(std::is_trivially_copyable_v<Body> && sizeof(Body) + sizeof(Grid) <= 4096,
                "A kernel's arguments are copied as bytes, into 4 KiB.");
  if (grid.blocks() == 0) return;
  const auto kernel = [=] {
    in_either_order(grid.blocks(), [&](uint32_t block) {
      grid.for_each_tile(block, [&](const Grid::Tile& tile) {
        ++simulated_machine().tiles;
        run_tile(tile);
      });
    });
  };
  check(simulate_launch(stream, kernel, grid.blocks()), "launching a kernel");
}

/// Calls visit(thread, place) for those of `count` threads from `first` that are inside the grid.
template <class Visit>
void for_each_place(const Grid& grid, const Grid::Tile& tile, uint32_t first, uint32_t count,
                    const Visit& visit) {
  in_either_order(count, [&](uint32_t i) {
    const Grid::Place place = grid.place(tile, first + i);
    if (place.is_inside) visit(i, place);
  });
}

/// Takes each lane through one call before the next call begins, and joins them as shuffles do.
struct SimulatedTeam {
  template <class Body>
  static void each(int64_t count, const Body& body) {
    in_either_order(count, [&](uint32_t i) { body(static_cast<int32_t>(i)); });
  }
  static float sum(int64_t count, const auto& term) { return reduce(count, 0, term, std::plus()); }
  static float most(int64_t count, const auto& term) {
    return reduce(count, -INFINITY, term, fmaxf);
  }
  static void once(const auto& body) { body(); }

  static float reduce(int64_t count, float start, const auto& term, const auto& join) {
    std::array<float, kWarpThreads> lanes{};
    in_either_order(kWarpThreads, [&](uint32_t lane) {
      lanes[lane] = start;
      for (int64_t i = lane; i < count; i += kWarpThreads)
        lanes[lane] = join(lanes[lane], term(static_cast<int32_t>(i)));
    });
    for (uint32_t half = kWarpThreads / 2; half > 0; half /= 2) {
      for (uint32_t lane = 0; lane < half; ++lane)
        lanes[lane] = join(lanes[lane], lanes[lane + half]);
    }
    return lanes[0];
  }
};

/// Takes all threads to a barrier before any goes on.
struct SimulatedBlock {
  template <class T>
  using Own = std::array<T, kBlockThreads>;

  static void each(const auto& body) { in_either_order(kBlockThreads, body); }
};

}  // namespace

template <class Body>
void launch(cudaStream_t stream, const Grid& grid, const Body& body) {
  launch_tiles<Body>(stream, grid, [=](const Grid::Tile& tile) {
    for_each_place(grid, tile, 0, kBlockThreads,
                   [&](uint32_t, const Grid::Place& at) { body(at.item, at.lane); });
  });
}

template <class Body>
void launch_with_lane_sum(cudaStream_t stream, const Grid& grid, const Body& body) {
  if (grid.block_lanes() > kWarpThreads) check(cudaErrorInvalidConfiguration, "summing lanes");
  // A shuffle joins the threads of one warp, which may end before the block's next one begins.
  launch_tiles<Body>(stream, grid, [=](const Grid::Tile& tile) {
    in_either_order(kBlockThreads / kSimulatedWarpThreads, [&](uint32_t warp) {
      const uint32_t first = warp * kSimulatedWarpThreads;
      std::array<typename Body::Part, kSimulatedWarpThreads> parts{};
      for_each_place(grid, tile, first, parts.size(), [&](uint32_t i, const Grid::Place& at) {
        parts[i] = body.measure(at.item, at.lane);
      });
      for (uint32_t distance = grid.block_lanes() / 2; distance > 0; distance /= 2) {
        const auto before = parts;
        for (uint32_t i = 0; i < parts.size(); ++i) parts[i].sum += before[i ^ distance].sum;
      }
      for_each_place(grid, tile, first, parts.size(), [&](uint32_t i, const Grid::Place& at) {
        body.finish(at.item, at.lane, parts[i]);
      });
    });
  });
}

template <class Body>
void launch_with_item_sum(cudaStream_t stream, const Grid& grid, const Body& body) {
  launch_tiles<Body>(stream, grid, [=](const Grid::Tile& tile) {
    std::array<decltype(body.measure(0, 0)), kBlockThreads> sums{};
    for_each_place(grid, tile, 0, kBlockThreads, [&](uint32_t thread, const Grid::Place& at) {
      sums[thread] = body.measure(at.item, at.lane);
    });
    for (uint32_t half = kBlockThreads / 2; half >= grid.block_lanes(); half /= 2) {
      for (uint32_t thread = 0; thread < half; ++thread) sums[thread] += sums[thread + half];
    }
    for_each_place(grid, tile, 0, kBlockThreads, [&](uint32_t thread, const Grid::Place& at) {
      if (at.item == 0) body.finish(at.lane, sums[thread]);
    });
  });
}

template <class Body>
void launch_teams(cudaStream_t stream, int64_t items, const Body& body) {
  const Grid grid(items, kWarpThreads);
  launch_tiles<Body>(stream, grid, [=](const Grid::Tile& tile) {
    for_each_place(grid, tile, 0, kBlockThreads, [&](uint32_t, const Grid::Place& at) {
      if (at.lane == 0) body(at.item, SimulatedTeam());
    });
  });
}

template <class Body>
void launch_blocks(cudaStream_t stream, int64_t items, const Body& body) {
  using Shared = typename Body::Shared;
  static_assert(sizeof(Shared) <= 48 << 10, "Every card gives a block this much shared memory.");
  const Grid grid = Grid::of_whole_lanes(1, items * kBlockThreads);
  launch_tiles<Body>(stream, grid, [=](const Grid::Tile& tile) {
    Shared shared;
    std::memset(&shared, 0xFF, sizeof shared);
    body(tile.first_lane / kBlockThreads, SimulatedBlock(), shared);
  });
}

int64_t PrefixSums::working_bytes() const {
  return count / 8 + 1;
}

void PrefixSums::queue(cudaStream_t stream, void* working, int64_t bytes) const {
  const auto scan = [job = *this, working, bytes] {
    std::memset(working, 0xFF, bytes);
    uint32_t sum = 0;
    for (uint32_t& value : std::span(job.values, job.count))
      value = std::exchange(sum, sum + value);
  };
  check(simulate_launch(stream, scan), "counting a batch's ids");
}

int64_t SortAndGroup::working_bytes() const {
  // As with CUB, a short input can need more than a long one.
  return 8 * count + (count % 2 == 0 ? 1 : 700);
}

void SortAndGroup::queue(cudaStream_t stream, void* working, int64_t bytes) const {
  if (bytes < working_bytes()) check(cudaErrorInvalidValue, "sorting a batch's ids");
  const auto sort_and_group = [job = *this, working, bytes] {
    std::memset(working, 0xFF, bytes);
    std::vector<uint32_t> order(job.count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {},
                             [&](uint32_t i) { return job.keys[i] % (uint64_t{1} << job.bits); });
    uint32_t groups = 0;
    for (uint32_t i = 0; i < job.count; ++i) {
      job.sorted_keys[i] = job.keys[order[i]];
      job.sorted_values[i] = job.values[order[i]];
      if (i > 0 && job.sorted_keys[i] == job.sorted_keys[i - 1]) continue;
      job.distinct[groups] = job.sorted_keys[i];
      job.starts[groups++] = i;
    }
    *job.distinct_count = groups;
  };
  check(simulate_launch(stream, sort_and_group), "sorting a batch's ids");
}

}  // namespace hotrow::cuda
