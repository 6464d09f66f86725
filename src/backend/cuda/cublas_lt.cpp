#include "backend/cuda/cublas_lt.h"

#include <dlfcn.h>

#include "base/error.h"

namespace hotrow::cuda {
namespace {

CublasLt load_cublas_lt() {
  const std::string file = fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR);
  const auto require = [&](void* found) {
    if (found != nullptr) return found;
    throw Error(
        "cuBLASLt could not be loaded: {}. Install CUDA {}'s cuBLAS, or add the directory that has "
        "{} to LD_LIBRARY_PATH.",
        dlerror(), CUBLAS_VER_MAJOR, file);
  };
  void* library = require(dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL));
#define HOTROW_FIND(name) reinterpret_cast<decltype(&(name))>(require(dlsym(library, #name)))
  return {HOTROW_FIND(cublasLtGetVersion),
          HOTROW_FIND(cublasLtCreate),
          HOTROW_FIND(cublasLtDestroy),
          HOTROW_FIND(cublasLtGetStatusName),
          HOTROW_FIND(cublasLtMatmulDescCreate),
          HOTROW_FIND(cublasLtMatmulDescDestroy),
          HOTROW_FIND(cublasLtMatmulDescSetAttribute),
          HOTROW_FIND(cublasLtMatrixLayoutCreate),
          HOTROW_FIND(cublasLtMatrixLayoutDestroy),
          HOTROW_FIND(cublasLtMatrixLayoutSetAttribute),
          HOTROW_FIND(cublasLtMatmulPreferenceCreate),
          HOTROW_FIND(cublasLtMatmulPreferenceDestroy),
          HOTROW_FIND(cublasLtMatmulPreferenceSetAttribute),
          HOTROW_FIND(cublasLtMatmulAlgoGetHeuristic),
          HOTROW_FIND(cublasLtMatmulAlgoConfigGetAttribute),
          HOTROW_FIND(cublasLtMatmul)};
#undef HOTROW_FIND
}

}  // namespace

CublasLt& cublas_lt() {
  static CublasLt functions = load_cublas_lt();
  return functions;
}

void check(cublasStatus_t status, const char* doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw Error("cuBLASLt failed while {}: {}. {}", doing, cublas_lt().status_name(status),
              status == CUBLAS_STATUS_ALLOC_FAILED
                  ? "The GPU's memory is full: use a smaller model or --batch_size."
                  : "Run with CUBLASLT_LOG_LEVEL=1 to see its reason.");
}

}  // namespace hotrow::cuda
