#include "backend/cuda/amd/rocblas_library.h"

#include "backend/cuda/shared_library.h"
#include "base/error.h"

namespace hotrow::cuda {
namespace {

Rocblas load_rocblas() {
  const SharedLibrary library(fmt::format("librocblas.so.{}", ROCBLAS_VERSION_MAJOR), "rocBLAS");
  return {HOTROW_FIND(library, rocblas_status_to_string),
          HOTROW_FIND(library, rocblas_create_handle),
          HOTROW_FIND(library, rocblas_destroy_handle),
          HOTROW_FIND(library, rocblas_set_stream),
          HOTROW_FIND(library, rocblas_set_workspace),
          HOTROW_FIND(library, rocblas_set_atomics_mode),
          HOTROW_FIND(library, rocblas_set_math_mode),
          HOTROW_FIND(library, rocblas_gemm_strided_batched_ex)};
}

}  // namespace

Rocblas& rocblas() {
  static Rocblas functions = load_rocblas();
  return functions;
}

void check(rocblas_status status, const char* doing) {
  if (status == rocblas_status_success) return;
  throw Error("rocBLAS failed while {}: {}. {}", doing, rocblas().status_name(status),
              status == rocblas_status_memory_error
                  ? "The GPU's memory is full: use a smaller model or --batch_size."
                  : "Run with ROCBLAS_LAYER=1 to see the call.");
}

}  // namespace hotrow::cuda
