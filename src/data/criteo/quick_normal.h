#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "base/random.h"

namespace hotrow {

/// Standard normal values for made-up data: the Box-Muller transform with both factors looked up.
/// There are four million distinct values, and the tails end at 4.2.
class QuickNormal {
 public:
  QuickNormal() {
    for (size_t i = 0; i < kRadii; ++i) radii_[i] = std::sqrt(-2 * std::log((i + 0.5) / kRadii));
    for (size_t i = 0; i < kAngles; ++i) {
      cosines_[i] = std::cos(std::numbers::pi * (i + 0.5) / kAngles);
    }
  }

  /// Uses only the low 22 bits of the key.
  float operator()(RandomKey key) const {
    return radii_[key.value % kRadii] * cosines_[key.value / kRadii % kAngles];
  }

 private:
  static constexpr size_t kRadii = 4096;
  static constexpr size_t kAngles = 1024;

  std::array<float, kRadii> radii_;
  std::array<float, kAngles> cosines_;
};

}  // namespace hotrow
