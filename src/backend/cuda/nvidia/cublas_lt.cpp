#include "backend/cuda/nvidia/cublas_lt.h"

#include "backend/cuda/shared_library.h"
#include "base/error.h"

namespace hotrow::cuda {
namespace {

CublasLt load_cublas_lt() {
  const SharedLibrary library(fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR), "cuBLASLt");
  return {HOTROW_FIND(library, cublasLtCreate),
          HOTROW_FIND(library, cublasLtDestroy),
          HOTROW_FIND(library, cublasLtGetStatusName),
          HOTROW_FIND(library, cublasLtMatmulDescCreate),
          HOTROW_FIND(library, cublasLtMatmulDescDestroy),
          HOTROW_FIND(library, cublasLtMatmulDescSetAttribute),
          HOTROW_FIND(library, cublasLtMatrixLayoutCreate),
          HOTROW_FIND(library, cublasLtMatrixLayoutDestroy),
          HOTROW_FIND(library, cublasLtMatrixLayoutSetAttribute),
          HOTROW_FIND(library, cublasLtMatmulPreferenceCreate),
          HOTROW_FIND(library, cublasLtMatmulPreferenceDestroy),
          HOTROW_FIND(library, cublasLtMatmulPreferenceSetAttribute),
          HOTROW_FIND(library, cublasLtMatmulAlgoGetHeuristic),
          HOTROW_FIND(library, cublasLtMatmulAlgoConfigGetAttribute),
          HOTROW_FIND(library, cublasLtMatmul)};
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
