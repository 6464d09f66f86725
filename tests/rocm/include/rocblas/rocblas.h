#pragma once

// Takes the place of AMD's header in `make test-rocm`, since Debian 12 has no rocBLAS. It declares
// only what hotrow uses, as rocBLAS 4 does. A build for users takes AMD's own header.

#include <hip/hip_runtime_api.h>

#include <cstddef>
#include <cstdint>

#define ROCBLAS_VERSION_MAJOR 4

using rocblas_handle = struct _rocblas_handle*;
using rocblas_int = int32_t;
using rocblas_stride = int64_t;

enum rocblas_operation_ { rocblas_operation_none = 111, rocblas_operation_transpose = 112 };
enum rocblas_datatype_ {
  rocblas_datatype_f16_r = 150,
  rocblas_datatype_f32_r = 151,
  rocblas_datatype_bf16_r = 168,
};
enum rocblas_status_ {
  rocblas_status_success = 0,
  rocblas_status_not_implemented = 2,
  rocblas_status_invalid_size = 4,
  rocblas_status_memory_error = 5,
  rocblas_status_internal_error = 6,
  rocblas_status_perf_degraded = 7,
  rocblas_status_invalid_value = 11,
};
enum rocblas_atomics_mode_ { rocblas_atomics_not_allowed = 0, rocblas_atomics_allowed = 1 };
enum rocblas_math_mode_ { rocblas_default_math = 0, rocblas_xf32_xdl_math_op = 1 };
enum rocblas_gemm_algo_ { rocblas_gemm_algo_standard = 0 };
enum rocblas_gemm_flags_ { rocblas_gemm_flags_none = 0 };

using rocblas_operation = rocblas_operation_;
using rocblas_datatype = rocblas_datatype_;
using rocblas_status = rocblas_status_;
using rocblas_atomics_mode = rocblas_atomics_mode_;
using rocblas_math_mode = rocblas_math_mode_;
using rocblas_gemm_algo = rocblas_gemm_algo_;

extern "C" {
const char* rocblas_status_to_string(rocblas_status status);
rocblas_status rocblas_create_handle(rocblas_handle* handle);
rocblas_status rocblas_destroy_handle(rocblas_handle handle);
rocblas_status rocblas_set_stream(rocblas_handle handle, hipStream_t stream);
rocblas_status rocblas_set_workspace(rocblas_handle handle, void* memory, size_t bytes);
rocblas_status rocblas_set_atomics_mode(rocblas_handle handle, rocblas_atomics_mode mode);
rocblas_status rocblas_set_math_mode(rocblas_handle handle, rocblas_math_mode mode);
rocblas_status rocblas_gemm_strided_batched_ex(
    rocblas_handle handle, rocblas_operation a_form, rocblas_operation b_form, rocblas_int m,
    rocblas_int n, rocblas_int k, const void* alpha, const void* a, rocblas_datatype a_type,
    rocblas_int a_leading, rocblas_stride a_step, const void* b, rocblas_datatype b_type,
    rocblas_int b_leading, rocblas_stride b_step, const void* beta, const void* c,
    rocblas_datatype c_type, rocblas_int c_leading, rocblas_stride c_step, void* d,
    rocblas_datatype d_type, rocblas_int d_leading, rocblas_stride d_step, rocblas_int count,
    rocblas_datatype compute_type, rocblas_gemm_algo algorithm, int32_t solution, uint32_t flags);
}
