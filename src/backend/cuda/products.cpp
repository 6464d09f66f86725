#include "backend/cuda/products.h"

#include <fmt/format.h>

namespace hotrow::cuda {
namespace {

/// Kernels put the batch on a grid axis that ends at 65,535.
constexpr int64_t kLongestBatch = 32768;

}  // namespace

Products::Products(Backend& backend, Card card, Precision precision, double least_flops_to_time)
    : blas_(make_blas(backend, card, precision, least_flops_to_time)) {}

void Products::queue(const Product& product, Context& context) {
  for (int64_t first = 0; first < product.count; first += kLongestBatch) {
    Product part = product;
    part.count = std::min(kLongestBatch, product.count - first);
    part.a = product.a.shifted(first * product.a_step);
    part.b = product.b.shifted(first * product.b_step);
    part.c = product.c.shifted(first * product.c_step);
    queue_whole(part, context);
  }
}

void Products::queue_whole(const Product& product, Context& context) {
  if (blas_->queue(product, context)) return;
  if (declined_.insert({product.c.rows, product.c.cols, product.depth()}).second) {
    notes_.push_back(fmt::format(
        "{} has no algorithm for a {} x {} x {} matmul here, so a slower kernel computes it.",
        kVendor.blas, product.c.rows, product.c.cols, product.depth()));
  }
  queue_kernels(product, context);
}

}  // namespace hotrow::cuda
