#include "backend/cuda/cuda_backend.h"
#include "simulated_gpu/simulated_gpu.h"
#include "support/backend_setup.h"

namespace hotrow {

std::vector<BackendSetup> gpu_setups() {
  const auto gpu = [](bool cublas_lt_declines) {
    return [=] {
      simulate_gpus(1).cublas_lt_declines = cublas_lt_declines;
      return make_cuda_backend({});
    };
  };
  return {{"simulated_gpu", gpu(false)}, {"simulated_gpu_plain_products", gpu(true)}};
}

}  // namespace hotrow
