#pragma once

#include <cstdint>

#include "base/portable.h"

// Random numbers as functions of position, so that results do not depend on threads or order.
//
// Saved models leave out the rows that training never touched and recompute them from here, and
// hashed multi-hot bags come from here too. These functions are part of the model format.

namespace hotrow {

/// SplitMix64's output function: a bijection in which every input bit affects every output bit.
HOTROW_PORTABLE uint64_t mix64(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

/// A node in a tree of random streams: RandomKey{seed}.at(tensor).at(row).
struct RandomKey {
  uint64_t value = 0;

  HOTROW_PORTABLE RandomKey at(uint64_t position) const {
    return {mix64(mix64(value + 0x9E3779B97F4A7C15) + position)};
  }

  /// Uniform in (0, 1].
  HOTROW_PORTABLE double unit() const { return static_cast<double>((value >> 11) + 1) * 0x1p-53; }

  /// Uniform in [0, bound).
  HOTROW_PORTABLE uint32_t below(uint32_t bound) const {
    // The top of the 96-bit product: as even as a modulo, without the division.
    return static_cast<uint32_t>(((value >> 32) * bound + ((value & 0xFFFFFFFF) * bound >> 32)) >>
                                 32);
  }

  /// One value per column. It needs only 32-bit products, so a loop over columns vectorises.
  HOTROW_PORTABLE uint32_t bits(uint32_t column) const {
    uint32_t x = static_cast<uint32_t>(value) + column * 0x9E3779B9U;
    x = (x ^ (x >> 16)) * 0x85EBCA6BU;
    x ^= static_cast<uint32_t>(value >> 32);
    x = (x ^ (x >> 13)) * 0xC2B2AE35U;
    return x ^ (x >> 16);
  }

  /// Uniform in [-1, 1). It rounds nowhere, so every device gives the same bits.
  HOTROW_PORTABLE float symmetric(uint32_t column) const {
    return static_cast<float>(static_cast<int32_t>(bits(column)) >> 8) * 0x1p-23F;
  }
};

/// The first level of the tree below the seed.
enum RandomUse : uint64_t {
  kTableRows = 1,
  kDenseWeights = 2,
  kShuffle = 3,
  kRandomData = 4,
  kMultiHot = 5,
  kClickLog = 6,
  kDropout = 7,
  kHoldOut = 8,
  kUndersampling = 9,
  kStatisticFolds = 10,
  kCandidates = 11,
  kIdDropout = 12,
  kShopLog = 13,
  kRowRounding = 32,
};

}  // namespace hotrow
