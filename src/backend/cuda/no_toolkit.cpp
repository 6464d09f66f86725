// Takes the back end's place in a build with neither the CUDA toolkit nor ROCm.

#include "backend/cuda/cuda_backend.h"
#include "base/error.h"

namespace hotrow {

std::optional<PciCard::Maker> maker_built_for() {
  return std::nullopt;
}

CudaGpus count_cuda_gpus() {
  return {.why_none = "this build was made without CUDA or ROCm",
          .remedy = "Put CUDA's nvcc on PATH or set ROCM_PATH, then run `make clean all`"};
}

std::unique_ptr<Backend> make_cuda_backend(const CudaOptions& /*options*/) {
  const CudaGpus gpus = count_cuda_gpus();
  throw Error("No GPU can be used: {}. {}.", gpus.why_none, gpus.remedy);
}

}  // namespace hotrow
