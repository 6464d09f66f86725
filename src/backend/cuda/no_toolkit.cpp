// Takes the back end's place in a build without the CUDA toolkit.

#include "backend/cuda/cuda_backend.h"
#include "base/error.h"

namespace hotrow {

CudaGpus count_cuda_gpus() {
  return {.why_none = "this build was made without the CUDA toolkit",
          .remedy = "Put the toolkit's nvcc on PATH, then run `make clean all`"};
}

std::unique_ptr<Backend> make_cuda_backend(const CudaOptions& /*options*/) {
  const CudaGpus gpus = count_cuda_gpus();
  throw Error("No GPU can be used: {}. {}.", gpus.why_none, gpus.remedy);
}

}  // namespace hotrow
