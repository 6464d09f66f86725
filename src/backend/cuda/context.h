#pragma once

#include <cuda_runtime_api.h>

#include "backend/scratch.h"

namespace hotrow::cuda {

/// Enough threads to keep the memory of the largest GPUs busy. Sizes of pieces come from this and
/// not from the card, so that hotrow's own sums round alike on every card.
constexpr int64_t kBusyThreads = 1 << 18;

/// Where an operation is queued.
struct Context {
  cudaStream_t stream;
  Scratch scratch;
};

constexpr int64_t kThinSide = 4;

/// Whether a product is for hotrow's own kernels, and not for the vendor's library.
inline bool is_thin(const Product& op) {
  return std::min({op.c.rows, op.c.cols, op.depth()}) <= (op.count == 1 ? kThinSide : 1);
}

/// Queues an operation on hotrow's own kernels. A Product may have any shape, but only thin ones
/// are fast.
void queue_kernels(const Operation& operation, Context& context);

/// Applies a ReLU in place, for a library whose products cannot.
void rectify(const Matrix& values, Context& context);

/// Fills `count` elements with values in [-1, 1) that depend on `seed` alone.
void fill_at_random(void* data, NumberType type, int64_t count, uint64_t seed, Context& context);
/// Sets *differs to 1 if any bit of the two arrays does. `bytes` is even.
void mark_difference(const void* left, const void* right, int64_t bytes, int32_t* differs,
                     Context& context);

}  // namespace hotrow::cuda
