#include <gtest/gtest.h>

#include "backend/cuda/cuda_backend.h"
#include "support/backend_setup.h"

namespace hotrow {

std::vector<BackendSetup> gpu_setups() {
  // Listed even with no GPU, so that its tests then fail and do not pass unseen.
  // One card still runs NCCL, through a communicator of one rank. Several ranks need a launcher,
  // since NCCL can deadlock between threads of one process.
  return {{.name = "cuda",
           .make = [] { return make_cuda_backend({}); },
           .make_for_rank = [](int rank) { return make_cuda_backend({rank}); },
           .rank_counts = {1}}};
}

// The GPU bundle learns from this how many ranks to start.
TEST(RealGpus, AreVisible) {
  const CudaGpus gpus = count_cuda_gpus();
  ASSERT_GT(gpus.count, 0) << gpus.why_none << ". " << gpus.remedy;
  std::cout << "Visible GPUs: " << gpus.count << ", of which the first is "
            << make_cuda_backend({})->describe() << "\n";
}

}  // namespace hotrow
