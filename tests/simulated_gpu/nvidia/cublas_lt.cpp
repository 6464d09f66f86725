// cuBLASLt's descriptors are the real library's, which needs no GPU for them and checks their
// values. This reads them back, and computes what its documentation says that they mean.

#include "backend/cuda/nvidia/cublas_lt.h"

#include <algorithm>
#include <optional>

#include "simulated_gpu/column_major.h"
#include "simulated_gpu/simulated_gpu.h"

namespace hotrow {
namespace {

constexpr size_t kWorkspaceNeeded = 4096;

template <class Value, class Getter, class Handle, class Attribute>
Value attribute_of(Getter getter, Handle handle, Attribute attribute) {
  Value value{};
  size_t written = 0;
  cuda::check(getter(handle, attribute, static_cast<void*>(&value), sizeof(Value), &written),
              "reading an attribute");
  return value;
}

ColumnMajor layout_of(cublasLtMatrixLayout_t handle, int32_t operation) {
  const auto read = [&]<class T>(T& field, cublasLtMatrixLayoutAttribute_t attribute) {
    field = attribute_of<T>(cublasLtMatrixLayoutGetAttribute, handle, attribute);
  };
  ColumnMajor layout{.type = NumberType::kFloat32, .transposed = operation == CUBLAS_OP_T};
  uint32_t type = 0;
  read(type, CUBLASLT_MATRIX_LAYOUT_TYPE);
  if (type == CUDA_R_16BF) layout.type = NumberType::kBFloat16;
  if (type == CUDA_R_16F) layout.type = NumberType::kFloat16;
  read(layout.rows, CUBLASLT_MATRIX_LAYOUT_ROWS);
  read(layout.cols, CUBLASLT_MATRIX_LAYOUT_COLS);
  read(layout.leading, CUBLASLT_MATRIX_LAYOUT_LD);
  read(layout.step, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
  read(layout.count, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
  return layout;
}

/// Empty if the descriptors do not make a product.
std::optional<ColumnMajorProduct> product_of(cublasLtMatmulDesc_t operation,
                                             const std::array<cublasLtMatrixLayout_t, 4>& layouts) {
  const auto read = [&]<class T>(T, cublasLtMatmulDescAttributes_t attribute) {
    return attribute_of<T>(cublasLtMatmulDescGetAttribute, operation, attribute);
  };
  const int32_t compute_type = read(int32_t{}, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE);
  const uint32_t epilogue = read(uint32_t{}, CUBLASLT_MATMUL_DESC_EPILOGUE);
  ColumnMajorProduct product{
      .a = layout_of(layouts[0], read(int32_t{}, CUBLASLT_MATMUL_DESC_TRANSA)),
      .b = layout_of(layouts[1], read(int32_t{}, CUBLASLT_MATMUL_DESC_TRANSB)),
      .c = layout_of(layouts[2], CUBLAS_OP_N),
      .d = layout_of(layouts[3], CUBLAS_OP_N),
      .relu = (epilogue & CUBLASLT_EPILOGUE_RELU) != 0,
      .rounds_to_tf32 = compute_type == CUBLAS_COMPUTE_32F_FAST_TF32};
  if ((epilogue & CUBLASLT_EPILOGUE_BIAS) != 0) {
    product.bias = read(product.bias, CUBLASLT_MATMUL_DESC_BIAS_POINTER);
    if (product.bias == nullptr) return std::nullopt;
  }
  const bool computes = product.rounds_to_tf32 ? product.a.type == NumberType::kFloat32
                                               : compute_type == CUBLAS_COMPUTE_32F;
  if (!computes || !product.has_valid_shapes() || !product.has_valid_types()) return std::nullopt;
  return product;
}

/// An algorithm's data is its number, then the alignment that it was promised for A, B, C and D.
cublasStatus_t list_algorithms(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t operation,
                               cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                               cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                               cublasLtMatmulPreference_t preference, int most,
                               cublasLtMatmulHeuristicResult_t* results, int* count) {
  const auto preferred = [&](int attribute) {
    return attribute_of<uint32_t>(cublasLtMatmulPreferenceGetAttribute, preference,
                                  static_cast<cublasLtMatmulPreferenceAttributes_t>(attribute));
  };
  // The real one says INVALID_VALUE, after which the plain kernel would hide the mistake.
  if (!product_of(operation, {a, b, c, d})) return CUBLAS_STATUS_INTERNAL_ERROR;
  if (simulated_machine().blas_declines) {
    return simulated_machine().declines_as_invalid ? CUBLAS_STATUS_INVALID_VALUE
                                                   : CUBLAS_STATUS_NOT_SUPPORTED;
  }
  *count = std::min<int>(most, kRefuses + 1);
  for (int i = 0; i < *count; ++i) {
    results[i] = {.workspaceSize = kWorkspaceNeeded, .state = CUBLAS_STATUS_SUCCESS};
    results[i].algo.data[0] = i;
    for (int operand = 0; operand < 4; ++operand) {
      results[i].algo.data[1 + operand] =
          preferred(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + operand);
    }
  }
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t multiply(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t operation,
                        const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                        const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                        const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                        cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* algorithm,
                        void* workspace, size_t workspace_bytes, cudaStream_t stream) {
  const auto problem = product_of(operation, {a_layout, b_layout, c_layout, d_layout});
  const auto aligned = [](const void* data, uint64_t bytes) {
    return reinterpret_cast<uintptr_t>(data) % bytes == 0;
  };
  const uint64_t* data = algorithm->data;
  if (!problem || !aligned(a, data[1]) || !aligned(b, data[2]) || !aligned(c, data[3]) ||
      !aligned(d, data[4]) || !aligned(workspace, 256) || workspace == nullptr ||
      workspace_bytes < kWorkspaceNeeded) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const uint64_t number = data[0];
  if (number == kRefuses) return CUBLAS_STATUS_NOT_SUPPORTED;
  const auto product = [=, alpha = *static_cast<const float*>(alpha),
                        beta = *static_cast<const float*>(beta)] {
    problem->compute(alpha, a, b, beta, c, d, number == kFastestButRoundsOtherwise);
    ++simulated_machine().products_by_algorithm[number];
    simulated_machine().clock_milliseconds += std::array{3.0F, 1.0F, 2.0F}[number];
  };
  return simulate_launch(stream, product) == cudaSuccess ? CUBLAS_STATUS_SUCCESS
                                                         : CUBLAS_STATUS_EXECUTION_FAILED;
}

}  // namespace

void simulate_blas() {
  cuda::CublasLt& lt = cuda::cublas_lt();
  lt.create = [](cublasLtHandle_t* handle) {
    // The real one allocates too, which a capture forbids.
    const cudaError_t status = cudaMalloc(reinterpret_cast<void**>(handle), 1);
    return status == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_ALLOC_FAILED;
  };
  lt.destroy = [](cublasLtHandle_t handle) {
    return cudaFree(handle) == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INTERNAL_ERROR;
  };
  lt.read_algorithm = [](const cublasLtMatmulAlgo_t* algorithm,
                         cublasLtMatmulAlgoConfigAttributes_t attribute, void* value, size_t bytes,
                         size_t* written) {
    if (bytes != sizeof(int32_t)) return CUBLAS_STATUS_INVALID_VALUE;
    *static_cast<int32_t*>(value) = attribute == CUBLASLT_ALGO_CONFIG_ID
                                        ? 66 + static_cast<int32_t>(algorithm->data[0])
                                        : simulated_machine().first_algorithm_splits;
    *written = bytes;
    return CUBLAS_STATUS_SUCCESS;
  };
  lt.list_algorithms = list_algorithms;
  lt.multiply = multiply;
}

}  // namespace hotrow
