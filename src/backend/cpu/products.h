#pragma once

#include <memory>

#include "backend/cpu/kernels.h"

namespace hotrow::cpu {

/// Whether this CPU has bf16 product instructions that oneDNN uses.
bool has_bf16_instructions();

/// Matrix products on oneDNN, with a primitive kept for each shape.
///
/// Types that oneDNN is not given are widened to fp32, multiplied, and rounded back. A product of
/// two 16-bit numbers is exact in fp32, so that is the same arithmetic as the hardware's.
class Products {
 public:
  Products(Backend& backend, bool bf16_in_onednn);
  ~Products();

  void run(const Product& product, Context& context);

 private:
  struct Primitives;

  void run_widened(const Product& product, Context& context);

  bool bf16_in_onednn_;
  Scratch widened_;
  std::unique_ptr<Primitives> primitives_;
};

}  // namespace hotrow::cpu
