// Runs the kernels' bodies on a GPU.

#include "backend/cuda/kernels/all.h"
#include "backend/cuda/status.h"

namespace hotrow::cuda {
namespace {

/// On a multiprocessor. Left to choose, the assembler spills registers to fit one block more. HIP
/// counts the wavefronts on one of four SIMDs, which is the same for a block of four wavefronts.
constexpr int kLeastBlocks = 3;

template <class Body>
__global__ void __launch_bounds__(kBlockThreads, kLeastBlocks)
    run_threads(const __grid_constant__ Grid grid, const __grid_constant__ Body body) {
  grid.for_each_tile(blockIdx.x, [&](const Grid::Tile& tile) {
    const Grid::Place place = grid.place(tile, threadIdx.x);
    if (place.is_inside) body(place.item, place.lane);
  });
}

template <class Body>
__global__ void __launch_bounds__(kBlockThreads, kLeastBlocks)
    run_with_lane_sum(const __grid_constant__ Grid grid, const __grid_constant__ Body body) {
  grid.for_each_tile(blockIdx.x, [&](const Grid::Tile& tile) {
    const Grid::Place place = grid.place(tile, threadIdx.x);
    // Threads outside the grid add zeros: a shuffle needs the whole warp.
    typename Body::Part part;
    if (place.is_inside) part = body.measure(place.item, place.lane);
    for (uint32_t distance = grid.block_lanes() / 2; distance > 0; distance /= 2) {
      part.sum += __shfl_xor_sync(0xFFFFFFFF, part.sum, static_cast<int>(distance));
    }
    __syncwarp();  // A shuffle does not order the reads before it with the writes after it.
    if (place.is_inside) body.finish(place.item, place.lane, part);
  });
}

template <class Body>
__global__ void __launch_bounds__(kBlockThreads, kLeastBlocks)
    run_with_item_sum(const __grid_constant__ Grid grid, const __grid_constant__ Body body) {
  __shared__ decltype(body.measure(0, 0)) sums[kBlockThreads];
  const uint32_t thread = threadIdx.x;
  grid.for_each_tile(blockIdx.x, [&](const Grid::Tile& tile) {
    const Grid::Place place = grid.place(tile, thread);
    sums[thread] = place.is_inside ? body.measure(place.item, place.lane) : 0;
    for (uint32_t half = kBlockThreads / 2; half >= grid.block_lanes(); half /= 2) {
      __syncthreads();
      if (thread < half) sums[thread] += sums[thread + half];
    }
    if (place.is_inside && place.item == 0) body.finish(place.lane, sums[thread]);
    __syncthreads();  // The next tile overwrites what the last half read.
  });
}

struct WarpTeam {
  int32_t lane;

  template <class Body>
  __device__ void each(int64_t count, const Body& body) const {
    __syncwarp();  // Other lanes may still be reading what this is about to write.
    HOTROW_KEEP_LOOP
    for (int32_t i = lane; i < count; i += kWarpThreads) body(i);
    __syncwarp();
  }
  template <class Term>
  __device__ float sum(int64_t count, const Term& term) const {
    return reduce(count, 0, term, [](float a, float b) { return a + b; });
  }
  template <class Term>
  __device__ float most(int64_t count, const Term& term) const {
    return reduce(count, -INFINITY, term, [](float a, float b) { return fmaxf(a, b); });
  }
  template <class Body>
  __device__ void once(const Body& body) const {
    each(1, [&](int32_t /*i*/) { body(); });
  }

  template <class Term, class Join>
  __device__ float reduce(int64_t count, float result, const Term& term, const Join& join) const {
    each(count, [&](int32_t i) { result = join(result, term(i)); });
    for (int distance = kWarpThreads / 2; distance > 0; distance /= 2)
      result = join(result, __shfl_xor_sync(0xFFFFFFFF, result, distance));
    return result;
  }
};

template <class Body>
__global__ void __launch_bounds__(kBlockThreads, kLeastBlocks)
    run_teams(const __grid_constant__ Grid grid, const __grid_constant__ Body body) {
  grid.for_each_tile(blockIdx.x, [&](const Grid::Tile& tile) {
    const Grid::Place place = grid.place(tile, threadIdx.x);
    if (place.is_inside) body(place.item, WarpTeam{static_cast<int32_t>(place.lane)});
  });
}

struct DeviceBlock {
  template <class T>
  struct Own {
    T value;
    __device__ T& operator[](uint32_t /*thread*/) { return value; }
  };

  template <class Body>
  __device__ void each(const Body& body) const {
    body(static_cast<uint32_t>(threadIdx.x));
    __syncthreads();
  }
};

/// Shared memory limits the resident blocks anyway, so the compiler need not save registers.
template <class Body>
__global__ void __launch_bounds__(kBlockThreads, 1)
    run_blocks(const __grid_constant__ Grid grid, const __grid_constant__ Body body) {
  __shared__ typename Body::Shared shared;
  grid.for_each_tile(blockIdx.x, [&](const Grid::Tile& tile) {
    body(tile.first_lane / kBlockThreads, DeviceBlock(), shared);
  });
}

template <class Body>
void start(void (*kernel)(Grid, Body), cudaStream_t stream, Grid grid, Body body) {
  if (grid.blocks() == 0) return;
  void* arguments[] = {&grid, &body};
  check(cudaLaunchKernel(reinterpret_cast<const void*>(kernel), grid.blocks(), kBlockThreads,
                         arguments, 0, stream),
        "launching a kernel");
}

}  // namespace

template <class Body>
void launch(cudaStream_t stream, const Grid& grid, const Body& body) {
  start(run_threads<Body>, stream, grid, body);
}

template <class Body>
void launch_with_lane_sum(cudaStream_t stream, const Grid& grid, const Body& body) {
  start(run_with_lane_sum<Body>, stream, grid, body);
}

template <class Body>
void launch_with_item_sum(cudaStream_t stream, const Grid& grid, const Body& body) {
  start(run_with_item_sum<Body>, stream, grid, body);
}

template <class Body>
void launch_teams(cudaStream_t stream, int64_t items, const Body& body) {
  start(run_teams<Body>, stream, {items, kWarpThreads}, body);
}

template <class Body>
void launch_blocks(cudaStream_t stream, int64_t items, const Body& body) {
  start(run_blocks<Body>, stream, Grid::of_whole_lanes(1, items * kBlockThreads), body);
}

}  // namespace hotrow::cuda
