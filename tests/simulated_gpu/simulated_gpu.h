#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstdint>
#include <functional>
#include <set>

// Test equipment that takes the place of the CUDA runtime, of kernel launches, of CUB and of
// cuBLASLt's computing. All of the CUDA back end's own code runs on it unchanged.
//
// Streams run as late as CUDA's rules allow: only when something waits for them. A missing wait
// therefore gives a wrong result every time.

namespace hotrow {

constexpr uint32_t kSimulatedWarpThreads = 32;

struct SimulatedMachine {
  int driver_version = 0;  ///< 0 for no driver.
  int gpus = 0;
  int compute_capability = 90;
  int64_t memory_bytes = int64_t{80} << 30;
  bool has_code_for_gpu = true;
  bool cublas_lt_declines = false;
  bool declines_as_invalid = false;  ///< With INVALID_VALUE in place of NOT_SUPPORTED.
  size_t cublas_lt_version = 130100;
  int32_t first_algorithm_splits = 1;  ///< Of the depth. cuBLASLt numbers that algorithm 66.

  // What has happened since.
  std::set<int> contexts;  ///< The GPUs that some thread has opened one on.
  int64_t allocations = 0;
  int64_t waits = 0;
  int64_t kernel_launches = 0;  ///< Products too. Not those that are captured or replayed.
  int64_t blocks = 0;           ///< Of those launches, in hotrow's own kernels.
  int64_t tiles = 0;            ///< That blocks have run, in replays too.
  int64_t graph_launches = 0;
  std::array<int64_t, 4> products_by_algorithm{};
  float clock_milliseconds = 0;  ///< Only products take time.
};

/// cuBLASLt's candidates, in its order.
enum SimulatedAlgorithm { kSlowAlgorithm, kFastestButRoundsOtherwise, kFasterAlgorithm, kRefuses };

/// It starts with no driver.
SimulatedMachine& simulated_machine();
/// Starts afresh with a working driver.
SimulatedMachine& simulate_gpus(int count);

/// Queues `kernel` as a launch would.
cudaError_t simulate_launch(cudaStream_t stream, std::function<void()> kernel, uint32_t blocks = 0);
/// Replaces the entries of cuda::cublas_lt() that need a GPU.
void simulate_cublas_lt();
/// The same for cuda::nccl(), with ranks that are threads.
void simulate_nccl();

}  // namespace hotrow
