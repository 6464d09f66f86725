#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "backend/cuda/card.h"
#include "backend/cuda/context.h"
#include "backend/cuda/cublas_lt.h"

namespace hotrow::cuda {

/// One stream's products, on cuBLASLt. The first of each shape may allocate and wait.
class Products {
 public:
  Products(Backend& backend, Card card, Precision precision, double least_flops_to_time);

  void queue(const Product& product, Context& context);
  /// A line for each shape since the last call that cuBLASLt had no algorithm for.
  std::vector<std::string> take_notes() { return std::exchange(notes_, {}); }

 private:
  struct Plan {
    Owned<cublasLtMatmulDesc_t> operation;
    Owned<cublasLtMatrixLayout_t> a, b, c;
    std::optional<cublasLtMatmulAlgo_t> algorithm;
  };

  void queue_whole(const Product& product, Context& context);
  Plan describe(const Product& product) const;
  std::vector<cublasLtMatmulAlgo_t> candidates(const Plan& plan, const Product& product,
                                               uint32_t reduction_schemes) const;
  Plan make_plan(const Product& product, Context& context);
  /// False if cuBLASLt declines.
  bool multiply(const Plan& plan, const cublasLtMatmulAlgo_t& algorithm, const Product& product,
                cudaStream_t stream) const;
  void note_declined(const Product& product);

  Backend& backend_;
  Card card_;
  bool allows_tf32_;
  double least_flops_to_time_;
  Owned<cublasLtHandle_t> handle_;
  Buffer workspace_;
  std::map<std::array<int64_t, 21>, Plan> plans_;
  std::vector<std::string> notes_;
};

}  // namespace hotrow::cuda
