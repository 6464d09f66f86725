// cuBLASLt's descriptors are the real library's, which needs no GPU for them and checks their
// values. This reads them back, and computes what its documentation says that they mean.

#include "backend/cuda/cublas_lt.h"

#include <algorithm>
#include <cstdlib>

#include "base/numbers.h"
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

/// A column-major matrix, or a batch of them.
struct Layout {
  uint32_t type;
  int64_t rows, cols, leading, step;
  int32_t count;
  bool transposed;

  Layout(cublasLtMatrixLayout_t handle, int32_t operation) : transposed(operation == CUBLAS_OP_T) {
    const auto read = [&]<class T>(T& field, cublasLtMatrixLayoutAttribute_t attribute) {
      field = attribute_of<T>(cublasLtMatrixLayoutGetAttribute, handle, attribute);
    };
    read(type, CUBLASLT_MATRIX_LAYOUT_TYPE);
    read(rows, CUBLASLT_MATRIX_LAYOUT_ROWS);
    read(cols, CUBLASLT_MATRIX_LAYOUT_COLS);
    read(leading, CUBLASLT_MATRIX_LAYOUT_LD);
    read(step, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
    read(count, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
  }

  // These are of the matrix after its transposition.
  int64_t height() const { return transposed ? cols : rows; }
  int64_t width() const { return transposed ? rows : cols; }
  int64_t offset(int64_t batch, int64_t i, int64_t j) const {
    return batch * step + (transposed ? i * leading + j : j * leading + i);
  }

  float get(const void* data, int64_t at) const {
    if (type == CUDA_R_16BF) return to_float(static_cast<const BFloat16*>(data)[at]);
    if (type == CUDA_R_16F) return to_float(static_cast<const Float16*>(data)[at]);
    return static_cast<const float*>(data)[at];
  }
  void put(void* data, int64_t at, float value) const {
    if (type == CUDA_R_16BF) static_cast<BFloat16*>(data)[at] = from_float<BFloat16>(value);
    if (type == CUDA_R_16F) static_cast<Float16*>(data)[at] = from_float<Float16>(value);
    if (type == CUDA_R_32F) static_cast<float*>(data)[at] = value;
  }
};

struct Problem {
  int32_t compute_type;
  uint32_t epilogue;
  const void* bias;
  Layout a, b, c, d;

  template <class T>
  static T read(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t attribute) {
    return attribute_of<T>(cublasLtMatmulDescGetAttribute, operation, attribute);
  }

  Problem(cublasLtMatmulDesc_t operation, const std::array<cublasLtMatrixLayout_t, 4>& layouts)
      : compute_type(read<int32_t>(operation, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE)),
        epilogue(read<uint32_t>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE)),
        bias(read<const void*>(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER)),
        a(layouts[0], read<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSA)),
        b(layouts[1], read<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSB)),
        c(layouts[2], CUBLAS_OP_N),
        d(layouts[3], CUBLAS_OP_N) {}

  bool has(cublasLtEpilogue_t part) const { return (epilogue & part) != 0; }

  bool is_valid() const {
    const auto fits = [&](const Layout& m) { return m.leading >= m.rows && m.count == d.count; };
    const bool tf32 = compute_type == CUBLAS_COMPUTE_32F_FAST_TF32 && a.type == CUDA_R_32F;
    return fits(a) && fits(b) && fits(c) && fits(d) && d.count <= 65535 && a.height() == d.rows &&
           b.width() == d.cols && a.width() == b.height() && a.type == b.type && c.type == d.type &&
           (d.type == a.type || d.type == CUDA_R_32F) &&
           (tf32 || compute_type == CUBLAS_COMPUTE_32F) &&
           (bias != nullptr || !has(CUBLASLT_EPILOGUE_BIAS));
  }

  float operand(const Layout& layout, const void* data, int64_t at) const {
    const float value = layout.get(data, at);
    if (compute_type != CUBLAS_COMPUTE_32F_FAST_TF32) return value;
    return copy_bits<float>((copy_bits<uint32_t>(value) + 0x1000) & 0xFFFFE000);
  }

  void compute(float alpha, const void* a_data, const void* b_data, float beta, const void* c_data,
               void* d_data, bool backwards) const {
    const int64_t depth = a.width();
    for (int64_t batch = 0; batch < d.count; ++batch) {
      for (int64_t output = 0; output < d.rows * d.cols; ++output) {
        const int64_t i = output % d.rows;
        const int64_t j = output / d.rows;
        float sum = 0;
        for (int64_t n = 0; n < depth; ++n) {
          const int64_t k = backwards ? depth - 1 - n : n;
          sum +=
              operand(a, a_data, a.offset(batch, i, k)) * operand(b, b_data, b.offset(batch, k, j));
        }
        sum *= alpha;
        if (beta != 0) sum += beta * c.get(c_data, c.offset(batch, i, j));
        if (has(CUBLASLT_EPILOGUE_BIAS)) sum += d.get(bias, i);
        if (has(CUBLASLT_EPILOGUE_RELU)) sum = fmaxf(sum, 0);
        d.put(d_data, d.offset(batch, i, j), sum);
      }
    }
  }
};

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
  if (!Problem(operation, {a, b, c, d}).is_valid()) return CUBLAS_STATUS_INTERNAL_ERROR;
  if (const SimulatedMachine& machine = simulated_machine(); machine.cublas_lt_declines)
    return machine.declines_as_invalid ? CUBLAS_STATUS_INVALID_VALUE : CUBLAS_STATUS_NOT_SUPPORTED;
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
  const Problem problem(operation, {a_layout, b_layout, c_layout, d_layout});
  const auto aligned = [](const void* data, uint64_t bytes) {
    return reinterpret_cast<uintptr_t>(data) % bytes == 0;
  };
  const uint64_t* data = algorithm->data;
  if (!problem.is_valid() || !aligned(a, data[1]) || !aligned(b, data[2]) || !aligned(c, data[3]) ||
      !aligned(d, data[4]) || !aligned(workspace, 256) || workspace == nullptr ||
      workspace_bytes < kWorkspaceNeeded) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const uint64_t number = data[0];
  if (number == kRefuses) return CUBLAS_STATUS_NOT_SUPPORTED;
  const auto product = [=, alpha = *static_cast<const float*>(alpha),
                        beta = *static_cast<const float*>(beta)] {
    problem.compute(alpha, a, b, beta, c, d, number == kFastestButRoundsOtherwise);
    ++simulated_machine().products_by_algorithm[number];
    simulated_machine().clock_milliseconds += std::array{3.0F, 1.0F, 2.0F}[number];
  };
  return simulate_launch(stream, product) == cudaSuccess ? CUBLAS_STATUS_SUCCESS
                                                         : CUBLAS_STATUS_EXECUTION_FAILED;
}

}  // namespace

void simulate_cublas_lt() {
  cuda::CublasLt& lt = cuda::cublas_lt();
  lt.create = [](cublasLtHandle_t* handle) {
    // The real one allocates too, which a capture forbids.
    const cudaError_t status = cudaMalloc(reinterpret_cast<void**>(handle), 1);
    return status == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_ALLOC_FAILED;
  };
  lt.destroy = [](cublasLtHandle_t handle) {
    return cudaFree(handle) == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INTERNAL_ERROR;
  };
  lt.version = [] { return simulated_machine().cublas_lt_version; };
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
