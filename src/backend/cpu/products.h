#pragma once

#include <memory>

#include "backend/cpu/kernels.h"

namespace hotrow::cpu {

/// Gives each matrix product to a kernel of ours, or to oneDNN with a primitive kept for its shape.
///
/// Types that the CPU cannot multiply are widened to fp32, multiplied, and rounded back. A product
/// of two 16-bit numbers is exact in fp32, so that is the same arithmetic as the hardware's.
class Products {
 public:
  Products(Backend& backend, bool native_bf16);
  ~Products();

  void run(const Product& product, Context& context);

 private:
  struct Primitives;

  void run_widened(const Product& product, Context& context);

  bool native_bf16_;
  Scratch widened_;
  std::unique_ptr<Primitives> primitives_;
};

}  // namespace hotrow::cpu
