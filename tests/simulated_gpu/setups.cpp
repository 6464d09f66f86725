#include "backend/cuda/cuda_backend.h"
#include "simulated_gpu/simulated_gpu.h"
#include "support/backend_setup.h"

namespace hotrow {

std::vector<BackendSetup> gpu_setups() {
  const auto gpu = [](bool blas_declines) {
    return [=] {
      simulate_gpus(3).blas_declines = blas_declines;
      return make_cuda_backend({});
    };
  };
  BackendSetup setup{kSimulatedName, gpu(false)};
#ifdef HOTROW_SIMULATES_NCCL
  setup.make = [make = setup.make] {
    simulate_nccl();
    return make();
  };
  setup.make_for_rank = [](int rank) { return make_cuda_backend({rank}); };
  setup.rank_counts = {1, 2, 3};
#endif
  return {setup, {setup.name + "_plain_products", gpu(true)}};
}

}  // namespace hotrow
