#pragma once

#include <absl/functional/function_ref.h>

#include "backend/cuda/card.h"
#include "backend/cuda/context.h"

namespace hotrow::cuda {

/// Queues a product with one of the candidate algorithms. False if that one declines.
using QueueCandidate = absl::FunctionRef<bool(size_t candidate, const Product& product)>;

/// Times the candidates on random operands of the product's shape, and returns the fastest of those
/// whose result has candidate 0's bits. Timing is noisy, and so may change a run's speed but never
/// its result. Returns 0 if the GPU has no room for the trial. Waits for the stream.
size_t fastest_with_same_bits(Backend& backend, const Card& card, Context& context,
                              const Product& product, size_t candidates, QueueCandidate queue);

}  // namespace hotrow::cuda
