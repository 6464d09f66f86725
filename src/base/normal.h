#pragma once

#include <cmath>
#include <numbers>

#include "base/random.h"

namespace hotrow {

/// A standard normal value, by the Box-Muller transform.
inline double standard_normal(RandomKey key) {
  return std::sqrt(-2 * std::log(key.at(0).unit())) *
         std::cos(2 * std::numbers::pi * key.at(1).unit());
}

}  // namespace hotrow
