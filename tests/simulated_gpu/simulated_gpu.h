#pragma once

#include <cstdint>
#include <functional>
#include <set>

#include "form.h"  // From nvidia/ or amd/.

// Test equipment that takes the place of the vendor's runtime, of kernel launches, of its sort and
// of its matrix library's computing. All of the GPU back end's own code runs on it unchanged.
//
// Streams run as late as CUDA's rules allow: only when something waits for them. A missing wait
// therefore gives a wrong result every time.

namespace hotrow {

struct SimulatedMachine : SimulatedForm {
  int gpus = 0;
  int64_t memory_bytes = int64_t{80} << 30;
  bool has_code_for_gpu = true;
  bool blas_declines = false;

  // What has happened since.
  std::set<int> contexts;  ///< The GPUs that some thread has opened one on.
  int64_t allocations = 0;
  int64_t waits = 0;
  int64_t kernel_launches = 0;  ///< Products too. Not those that are captured or replayed.
  int64_t blocks = 0;           ///< Of those launches, in hotrow's own kernels.
  int64_t tiles = 0;            ///< That blocks have run, in replays too.
  int64_t graph_launches = 0;
  float clock_milliseconds = 0;  ///< Only products take time.
};

/// It starts with no GPU.
SimulatedMachine& simulated_machine();
/// Starts afresh with a working driver.
SimulatedMachine& simulate_gpus(int count);

/// Queues `kernel` as a launch would.
cudaError_t simulate_launch(cudaStream_t stream, std::function<void()> kernel, uint32_t blocks = 0);
cudaError_t simulate_pinning(void** data, size_t bytes);
bool is_simulated_pinned(const void* data);
/// Replaces the entries of cuda::cublas_lt() or cuda::rocblas() that need a GPU.
void simulate_blas();
/// The same for cuda::nccl(), with ranks that are threads.
void simulate_nccl();

}  // namespace hotrow
