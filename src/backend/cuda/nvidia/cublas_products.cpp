// cuBLASLt's fused epilogues exist only for column-major matrices. A row-major matrix is its own
// transpose in column-major order, so c = a b is computed as c' = b' a': the operands swap, and the
// bias, which cuBLASLt adds to each column, lands on each row.

#include <array>
#include <bit>
#include <map>
#include <optional>

#include "backend/cuda/nvidia/cublas_lt.h"
#include "backend/cuda/nvidia/product_trials.h"
#include "backend/cuda/vendor.h"

namespace hotrow::cuda {
namespace {

constexpr int kCandidates = 8;

cudaDataType_t cuda_type(NumberType type) {
  if (type == NumberType::kBFloat16) return CUDA_R_16BF;
  return type == NumberType::kFloat16 ? CUDA_R_16F : CUDA_R_32F;
}

uint32_t alignment_of(const void* data) {
  return 1U << std::countr_zero(reinterpret_cast<uintptr_t>(data) | 256);
}

/// All that the choice of an algorithm depends on.
auto plan_key(const Product& p) {
  return std::to_array<int64_t>({p.c.rows,
                                 p.c.cols,
                                 p.depth(),
                                 p.a.stride,
                                 p.b.stride,
                                 p.c.stride,
                                 cuda_type(p.a.type),
                                 cuda_type(p.c.type),
                                 p.transpose_a,
                                 p.transpose_b,
                                 p.accumulate,
                                 p.bias != nullptr,
                                 p.relu,
                                 p.count,
                                 p.a_step,
                                 p.b_step,
                                 p.c_step,
                                 alignment_of(p.a.data),
                                 alignment_of(p.b.data),
                                 alignment_of(p.c.data),
                                 alignment_of(p.bias)});
}

/// The type of `value` must be the one that cublasLt.h gives for the attribute.
template <class Setter, class Handle, class Attribute, class Value>
void set(Setter setter, const Handle& handle, Attribute attribute, const Value& value) {
  check(setter(handle.get(), attribute, static_cast<const void*>(&value), sizeof(Value)),
        "describing a product");
}

Owned<cublasLtMatrixLayout_t> transposed_layout(const Card& card, const Matrix& matrix,
                                                int64_t count, int64_t step) {
  const CublasLt& lt = cublas_lt();
  cublasLtMatrixLayout_t raw = nullptr;
  check(lt.create_layout(&raw, cuda_type(matrix.type), matrix.cols, matrix.rows, matrix.stride),
        "describing a matrix");
  auto layout = card.own(raw, lt.destroy_layout, "a matrix's layout");
  if (count > 1) {
    set(lt.set_layout, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(count));
    set(lt.set_layout, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, step);
  }
  return layout;
}

uint32_t epilogue_of(const Product& product) {
  if (product.bias == nullptr) {
    return product.relu ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_DEFAULT;
  }
  return product.relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS;
}

bool has_unsafe_bias(const Product& p) {
  // Some algorithms fault on a bias that is not aligned. A model's all are.
  return p.bias != nullptr && alignment_of(p.bias) < 16;
}

/// On Hopper, algorithm 66 can be silently wrong if it splits the depth unevenly, as it would for
/// the weight gradients of a short last batch.
bool splits_unsafely(const cublasLtMatmulAlgo_t& algorithm, int64_t depth) {
  const auto read = [&](cublasLtMatmulAlgoConfigAttributes_t attribute) {
    int32_t value = 0;
    size_t written = 0;
    check(cublas_lt().read_algorithm(&algorithm, attribute, &value, sizeof value, &written),
          "choosing an algorithm");
    return value;
  };
  return read(CUBLASLT_ALGO_CONFIG_ID) == 66 &&
         depth % std::max(read(CUBLASLT_ALGO_CONFIG_SPLITK_NUM), 1) != 0;
}

class CublasProducts final : public Blas {
 public:
  CublasProducts(Backend& backend, Card card, Precision precision, double least_flops_to_time)
      : backend_(backend),
        card_(card),
        allows_tf32_(precision == Precision::kTf32),
        least_flops_to_time_(least_flops_to_time) {}

  bool queue(const Product& product, Context& context) override;

 private:
  struct Plan {
    Owned<cublasLtMatmulDesc_t> operation;
    Owned<cublasLtMatrixLayout_t> a, b, c;
    std::optional<cublasLtMatmulAlgo_t> algorithm;
  };

  Plan describe(const Product& product) const;
  std::vector<cublasLtMatmulAlgo_t> candidates(const Plan& plan, const Product& product,
                                               uint32_t reduction_schemes) const;
  Plan make_plan(const Product& product, Context& context);
  /// False if cuBLASLt declines.
  bool multiply(const Plan& plan, const cublasLtMatmulAlgo_t& algorithm, const Product& product,
                cudaStream_t stream) const;

  Backend& backend_;
  Card card_;
  bool allows_tf32_;
  double least_flops_to_time_;
  Owned<cublasLtHandle_t> handle_;
  Buffer workspace_;
  std::map<std::array<int64_t, 21>, Plan> plans_;
};

bool CublasProducts::queue(const Product& product, Context& context) {
  const auto key = plan_key(product);
  auto found = plans_.find(key);
  if (found == plans_.end()) found = plans_.emplace(key, make_plan(product, context)).first;
  Plan& plan = found->second;
  if (plan.algorithm && multiply(plan, *plan.algorithm, product, context.stream)) return true;
  plan.algorithm.reset();
  return false;
}

CublasProducts::Plan CublasProducts::make_plan(const Product& product, Context& context) {
  if (!handle_) {
    workspace_ = backend_.allocate(kBlasWorkspaceBytes);
    cublasLtHandle_t raw = nullptr;
    check(cublas_lt().create(&raw), "starting");
    handle_ = card_.own(raw, cublas_lt().destroy, "cuBLASLt");
  }
  Plan plan = describe(product);
  // The other ways to split the depth round their partial sums to c's type.
  auto algorithms = candidates(plan, product, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
  if (algorithms.empty()) algorithms = candidates(plan, product, CUBLASLT_REDUCTION_SCHEME_NONE);
  if (algorithms.empty()) return plan;
  size_t chosen = 0;
  if (algorithms.size() > 1 && product.flops() >= least_flops_to_time_) {
    chosen = fastest_with_same_bits(backend_, card_, context, product, algorithms.size(),
                                    [&](size_t candidate, const Product& trial) {
                                      return multiply(plan, algorithms[candidate], trial,
                                                      context.stream);
                                    });
  }
  plan.algorithm = algorithms[chosen];
  return plan;
}

CublasProducts::Plan CublasProducts::describe(const Product& p) const {
  const CublasLt& lt = cublas_lt();
  const bool tf32 = allows_tf32_ && p.a.type == NumberType::kFloat32;
  cublasLtMatmulDesc_t raw = nullptr;
  check(lt.create_operation(&raw, tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
                            CUDA_R_32F),
        "describing a product");
  auto operation = card_.own(raw, lt.destroy_operation, "a product's description");
  const auto transposition = [](bool on) -> int32_t { return on ? CUBLAS_OP_T : CUBLAS_OP_N; };
  set(lt.set_operation, operation, CUBLASLT_MATMUL_DESC_TRANSA, transposition(p.transpose_b));
  set(lt.set_operation, operation, CUBLASLT_MATMUL_DESC_TRANSB, transposition(p.transpose_a));
  set(lt.set_operation, operation, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue_of(p));
  // The list of algorithms depends on the bias's alignment. Its type is c's by default.
  if (p.bias != nullptr)
    set(lt.set_operation, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, p.bias);
  return {std::move(operation), transposed_layout(card_, p.a, p.count, p.a_step),
          transposed_layout(card_, p.b, p.count, p.b_step),
          transposed_layout(card_, p.c, p.count, p.c_step)};
}

std::vector<cublasLtMatmulAlgo_t> CublasProducts::candidates(const Plan& plan, const Product& p,
                                                             uint32_t reduction_schemes) const {
  if (has_unsafe_bias(p)) return {};
  const CublasLt& lt = cublas_lt();
  cublasLtMatmulPreference_t raw = nullptr;
  check(lt.create_preference(&raw), "choosing an algorithm");
  const auto preference = card_.own(raw, lt.destroy_preference, "a product's preferences");
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    set(lt.set_preference, preference, attribute, value);
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{kBlasWorkspaceBytes});
  prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, reduction_schemes);
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(p.b.data));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(p.a.data));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(p.c.data));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(p.c.data));

  std::array<cublasLtMatmulHeuristicResult_t, kCandidates> results{};
  int count = 0;
  const cublasStatus_t status =
      lt.list_algorithms(handle_.get(), plan.operation.get(), plan.b.get(), plan.a.get(),
                         plan.c.get(), plan.c.get(), raw, kCandidates, results.data(), &count);
  // Either can be its answer to a shape or an alignment that none of its kernels takes.
  if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE) return {};
  check(status, "choosing an algorithm");
  std::vector<cublasLtMatmulAlgo_t> algorithms;
  for (const auto& result : std::span(results).first(count)) {
    if (result.state != CUBLAS_STATUS_SUCCESS || splits_unsafely(result.algo, p.depth())) continue;
    algorithms.push_back(result.algo);
  }
  return algorithms;
}

bool CublasProducts::multiply(const Plan& plan, const cublasLtMatmulAlgo_t& algorithm,
                              const Product& p, cudaStream_t stream) const {
  const CublasLt& lt = cublas_lt();
  // Layers of one shape share a plan.
  if (p.bias != nullptr) {
    set(lt.set_operation, plan.operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, p.bias);
  }
  const float alpha = 1;
  const float beta = p.accumulate ? 1 : 0;
  const cublasStatus_t status =
      lt.multiply(handle_.get(), plan.operation.get(), &alpha, p.b.data, plan.b.get(), p.a.data,
                  plan.a.get(), &beta, p.c.data, plan.c.get(), p.c.data, plan.c.get(), &algorithm,
                  workspace_.get(), kBlasWorkspaceBytes, stream);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return false;
  check(status, "queuing a product");
  return true;
}

}  // namespace

void load_blas() {
  cublas_lt();
}

std::unique_ptr<Blas> make_blas(Backend& backend, Card card, Precision precision,
                                double least_flops_to_time) {
  return std::make_unique<CublasProducts>(backend, card, precision, least_flops_to_time);
}

}  // namespace hotrow::cuda
