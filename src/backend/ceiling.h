#pragma once

#include "backend/backend.h"

namespace hotrow {

/// The best rate, in GFLOP/s, that the device reaches on any of a range of matrix products.
double best_product_rate(Backend& backend, Precision precision);

}  // namespace hotrow
