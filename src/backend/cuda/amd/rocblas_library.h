#pragma once

// rocBLAS 4 marks the choice of atomics as deprecated, only to announce a change of its default.
#define ROCBLAS_NO_DEPRECATED_WARNINGS
#include <rocblas/rocblas.h>

namespace hotrow::cuda {

/// rocBLAS's functions. It is loaded on first use, so that a run on the CPU does not need it.
struct Rocblas {
  decltype(&rocblas_status_to_string) status_name;
  decltype(&rocblas_create_handle) create;
  decltype(&rocblas_destroy_handle) destroy;
  decltype(&rocblas_set_stream) set_stream;
  decltype(&rocblas_set_workspace) set_workspace;
  decltype(&rocblas_set_atomics_mode) set_atomics;
  decltype(&rocblas_set_math_mode) set_math;
  decltype(&rocblas_gemm_strided_batched_ex) multiply;
};

/// Throws if the library cannot be loaded. Tests replace the entries that need a GPU.
Rocblas& rocblas();

void check(rocblas_status status, const char* doing);

}  // namespace hotrow::cuda
