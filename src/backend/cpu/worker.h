#pragma once

#include "backend/cpu/kernels.h"
#include "backend/cpu/products.h"

namespace hotrow::cpu {

/// Runs operations one after another, on one thread or on a team.
struct Worker {
  Worker(Backend& backend, int threads, bool native_bf16)
      : context{Threads(threads), Scratch(backend)}, products(backend, native_bf16) {}

  void run(const Product& op) { products.run(op, context); }
  template <class Op>
  void run(const Op& op) {
    cpu::run(op, context);
  }

  Context context;
  Products products;
};

}  // namespace hotrow::cpu
