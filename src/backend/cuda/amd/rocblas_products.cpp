// rocBLAS takes column-major matrices. A row-major matrix is its own transpose in that order, so
// c = a b is computed as c' = b' a'. rocBLAS picks the kernel, on matrix cores where there are any.

#include "backend/cuda/amd/rocblas_library.h"
#include "backend/cuda/vendor.h"

namespace hotrow::cuda {
namespace {

rocblas_datatype rocblas_type(const Matrix& matrix) {
  if (matrix.type == NumberType::kBFloat16) return rocblas_datatype_bf16_r;
  return matrix.type == NumberType::kFloat16 ? rocblas_datatype_f16_r : rocblas_datatype_f32_r;
}

rocblas_operation transposition(bool on) {
  return on ? rocblas_operation_transpose : rocblas_operation_none;
}

class RocblasProducts final : public Blas {
 public:
  RocblasProducts(Backend& backend, Card card, Precision precision)
      : backend_(backend), card_(card), allows_tf32_(precision == Precision::kTf32) {}

  bool queue(const Product& p, Context& context) override {
    if (!handle_) start();
    // rocBLAS has no bias. Adding one afterwards would round a 16-bit result twice, so c starts as
    // the bias, and the product is added to it.
    if (p.bias != nullptr) {
      const Matrix bias{const_cast<void*>(p.bias), p.c.type, p.c.rows, p.c.cols, 0};
      queue_kernels(CopyMatrix{bias, p.c}, context);
    }
    if (!multiply(p, p.accumulate || p.bias != nullptr, context.stream)) return false;
    if (p.relu) rectify(p.c, context);
    return true;
  }

 private:
  void start() {
    workspace_ = backend_.allocate(kBlasWorkspaceBytes);
    rocblas_handle raw = nullptr;
    check(rocblas().create(&raw), "starting");
    auto handle = card_.own(raw, rocblas().destroy, "rocBLAS");
    // Its own workspace could grow in the middle of a run, and would wait for the stream to do so.
    check(rocblas().set_workspace(raw, workspace_.get(), kBlasWorkspaceBytes), "starting");
    // Atomics would add in another order each time.
    check(rocblas().set_atomics(raw, rocblas_atomics_not_allowed), "starting");
    if (allows_tf32_) check(rocblas().set_math(raw, rocblas_xf32_xdl_math_op), "starting");
    handle_ = std::move(handle);
  }

  bool multiply(const Product& p, bool adds, cudaStream_t stream) const {
    check(rocblas().set_stream(handle_.get(), stream), "queuing a product");
    const float alpha = 1;
    const float beta = adds ? 1 : 0;
    const rocblas_status status = rocblas().multiply(
        handle_.get(), transposition(p.transpose_b), transposition(p.transpose_a), p.c.cols,
        p.c.rows, p.depth(), &alpha, p.b.data, rocblas_type(p.b), p.b.stride, p.b_step, p.a.data,
        rocblas_type(p.a), p.a.stride, p.a_step, &beta, p.c.data, rocblas_type(p.c), p.c.stride,
        p.c_step, p.c.data, rocblas_type(p.c), p.c.stride, p.c_step, p.count,
        rocblas_datatype_f32_r, rocblas_gemm_algo_standard, 0, rocblas_gemm_flags_none);
    if (status == rocblas_status_not_implemented) return false;
    // That one is a result from a kernel that needs less workspace than the best.
    if (status != rocblas_status_perf_degraded) check(status, "queuing a product");
    return true;
  }

  Backend& backend_;
  Card card_;
  bool allows_tf32_;
  Buffer workspace_;
  Owned<rocblas_handle> handle_;
};

}  // namespace

void load_blas() {
  rocblas();
}

std::unique_ptr<Blas> make_blas(Backend& backend, Card card, Precision precision,
                                double /*least_flops_to_time*/) {
  return std::make_unique<RocblasProducts>(backend, card, precision);
}

}  // namespace hotrow::cuda
