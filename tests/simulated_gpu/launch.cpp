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

template <class Block>
void launch_blocks(cudaStream_t stream, const Grid& grid, const Block& run_block) {
  if (grid.blocks() == 0) return;
  check(simulate_launch(stream, [=] { in_either_order(grid.blocks(), run_block); }),
        "launching a kernel");
}

}  // namespace

template <class Body>
void launch(cudaStream_t stream, const Grid& grid, const Body& body) {
  static_assert(std::is_trivially_copyable_v<Body> && sizeof(Body) + sizeof(Grid) <= 4096,
                "A kernel's arguments are copied as bytes, into 4 KiB.");
  launch_blocks(stream, grid, [=](uint32_t block) {
    in_either_order(kBlockThreads, [&](uint32_t thread) {
      const Grid::Place place = grid.place(block, thread);
      if (place.is_inside) body(place.item, place.lane);
    });
  });
}

template <class Body>
void launch_with_lane_sum(cudaStream_t stream, const Grid& grid, const Body& body) {
  if (grid.block_lanes() > kWarpThreads) check(cudaErrorInvalidConfiguration, "summing lanes");
  launch_blocks(stream, grid, [=](uint32_t block) {
    std::array<typename Body::Part, kBlockThreads> parts{};
    in_either_order(kBlockThreads, [&](uint32_t thread) {
      const Grid::Place place = grid.place(block, thread);
      if (place.is_inside) parts[thread] = body.measure(place.item, place.lane);
    });
    for (uint32_t distance = grid.block_lanes() / 2; distance > 0; distance /= 2) {
      const auto before = parts;
      for (uint32_t thread = 0; thread < kBlockThreads; ++thread) {
        parts[thread].sum += before[thread ^ distance].sum;
      }
    }
    in_either_order(kBlockThreads, [&](uint32_t thread) {
      const Grid::Place place = grid.place(block, thread);
      if (place.is_inside) body.finish(place.item, place.lane, parts[thread]);
    });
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
