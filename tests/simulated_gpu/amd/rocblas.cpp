// rocBLAS, as its header describes it and its source checks its arguments.

#include "backend/cuda/amd/rocblas_library.h"
#include "simulated_gpu/column_major.h"
#include "simulated_gpu/simulated_gpu.h"

struct _rocblas_handle {  // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)
  hipStream_t stream = nullptr;
  bool has_workspace = false;
  rocblas_atomics_mode atomics = rocblas_atomics_allowed;
  rocblas_math_mode math = rocblas_default_math;
  int64_t products = 0;
};

namespace hotrow {
namespace {

NumberType number_type(rocblas_datatype type) {
  if (type == rocblas_datatype_bf16_r) return NumberType::kBFloat16;
  return type == rocblas_datatype_f16_r ? NumberType::kFloat16 : NumberType::kFloat32;
}

rocblas_status multiply(rocblas_handle handle, rocblas_operation a_form, rocblas_operation b_form,
                        rocblas_int m, rocblas_int n, rocblas_int k, const void* alpha,
                        const void* a, rocblas_datatype a_type, rocblas_int a_leading,
                        rocblas_stride a_step, const void* b, rocblas_datatype b_type,
                        rocblas_int b_leading, rocblas_stride b_step, const void* beta,
                        const void* c, rocblas_datatype c_type, rocblas_int c_leading,
                        rocblas_stride c_step, void* d, rocblas_datatype d_type,
                        rocblas_int d_leading, rocblas_stride d_step, rocblas_int count,
                        rocblas_datatype compute_type, rocblas_gemm_algo /*algorithm*/,
                        int32_t /*solution*/, uint32_t /*flags*/) {
  const auto layout = [&](rocblas_datatype type, int64_t height, int64_t width, int64_t leading,
                          int64_t step, rocblas_operation form) {
    const bool transposed = form == rocblas_operation_transpose;
    if (transposed) std::swap(height, width);
    return ColumnMajor{number_type(type), height, width, leading, step, count, transposed};
  };
  const ColumnMajorProduct product{
      .a = layout(a_type, m, k, a_leading, a_step, a_form),
      .b = layout(b_type, k, n, b_leading, b_step, b_form),
      .c = layout(c_type, m, n, c_leading, c_step, rocblas_operation_none),
      .d = layout(d_type, m, n, d_leading, d_step, rocblas_operation_none),
      .rounds_to_tf32 =
          handle->math == rocblas_xf32_xdl_math_op && a_type == rocblas_datatype_f32_r};
  if (!product.has_valid_shapes() || (c == d && (c_leading != d_leading || c_step != d_step)))
    return rocblas_status_invalid_size;
  // The real one would decline other types, after which the plain kernel would hide the mistake.
  // Without a workspace it would allocate in the middle of a run.
  if (!product.has_valid_types() || compute_type != rocblas_datatype_f32_r ||
      !handle->has_workspace) {
    return rocblas_status_invalid_value;
  }
  if (simulated_machine().blas_declines) return rocblas_status_not_implemented;
  // With atomics, the order of a sum differs from one call to the next.
  const bool backwards = handle->atomics == rocblas_atomics_allowed && ++handle->products % 2 == 0;
  const auto work = [=, alpha = *static_cast<const float*>(alpha),
                     beta = *static_cast<const float*>(beta)] {
    product.compute(alpha, a, b, beta, c, d, backwards);
  };
  if (simulate_launch(handle->stream, work) != hipSuccess) return rocblas_status_internal_error;
  return simulated_machine().lacks_workspace ? rocblas_status_perf_degraded
                                             : rocblas_status_success;
}

template <auto kField, class Value>
rocblas_status set(rocblas_handle handle, Value value) {
  handle->*kField = value;
  return rocblas_status_success;
}

}  // namespace

void simulate_blas() {
  cuda::Rocblas& rocblas = cuda::rocblas();
  rocblas.create = [](rocblas_handle* handle) {
    *handle = new _rocblas_handle;
    return rocblas_status_success;
  };
  rocblas.destroy = [](rocblas_handle handle) {
    delete handle;
    return rocblas_status_success;
  };
  rocblas.set_workspace = [](rocblas_handle handle, void* memory, size_t bytes) {
    return set<&_rocblas_handle::has_workspace>(handle, memory != nullptr && bytes > 0);
  };
  rocblas.set_stream = set<&_rocblas_handle::stream>;
  rocblas.set_atomics = set<&_rocblas_handle::atomics>;
  rocblas.set_math = set<&_rocblas_handle::math>;
  rocblas.multiply = multiply;
}

}  // namespace hotrow
