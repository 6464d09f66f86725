#pragma once

#include <cublasLt.h>

namespace hotrow::cuda {

/// cuBLASLt's functions. It is loaded on first use, so that hotrow starts on machines without it.
struct CublasLt {
  decltype(&cublasLtCreate) create;
  decltype(&cublasLtDestroy) destroy;
  decltype(&cublasLtGetStatusName) status_name;
  decltype(&cublasLtMatmulDescCreate) create_operation;
  decltype(&cublasLtMatmulDescDestroy) destroy_operation;
  decltype(&cublasLtMatmulDescSetAttribute) set_operation;
  decltype(&cublasLtMatrixLayoutCreate) create_layout;
  decltype(&cublasLtMatrixLayoutDestroy) destroy_layout;
  decltype(&cublasLtMatrixLayoutSetAttribute) set_layout;
  decltype(&cublasLtMatmulPreferenceCreate) create_preference;
  decltype(&cublasLtMatmulPreferenceDestroy) destroy_preference;
  decltype(&cublasLtMatmulPreferenceSetAttribute) set_preference;
  decltype(&cublasLtMatmulAlgoGetHeuristic) list_algorithms;
  decltype(&cublasLtMatmulAlgoConfigGetAttribute) read_algorithm;
  decltype(&cublasLtMatmul) multiply;
};

/// Throws if the library cannot be loaded. Tests replace the entries that need a GPU.
CublasLt& cublas_lt();

void check(cublasStatus_t status, const char* doing);

}  // namespace hotrow::cuda
