#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>

#include "base/portable.h"
#include "base/random.h"

namespace hotrow {

/// Shuffles [0, count) as a function of position, and leaves larger numbers alone.
///
/// It is a Feistel network on a grid that barely covers the range, so that unlike one on bits it
/// almost never lands outside and has to be applied again.
class Permutation {
 public:
  Permutation(int64_t count, uint64_t seed)
      : count_(count),
        width_(static_cast<uint32_t>(std::sqrt(count)) + 1),
        height_(ceil_div(count, width_)) {
    for (size_t i = 0; i < keys_.size(); ++i) keys_[i] = RandomKey{seed}.at(kShuffle).at(i).value;
  }

  int64_t count() const { return count_; }

  /// The places of the rows from `first` on.
  void fill(int64_t first, std::span<int64_t> places) const {
    uint32_t x = first % width_;
    uint32_t y = first / width_;
    for (int64_t row = first; int64_t& place : places) {
      place = row < count_ ? scramble(x, y) : row;
      while (row < count_ && place >= count_) place = scramble(place % width_, place / width_);
      ++row;
      if (++x == width_) x = 0, ++y;
    }
  }

 private:
  static uint32_t shift(uint32_t value, uint64_t key, uint32_t modulus) {
    const uint32_t sum = value + static_cast<uint32_t>((mix64(key) >> 32) * modulus >> 32);
    return std::min(sum, sum - modulus);
  }

  int64_t scramble(uint32_t x, uint32_t y) const {
    for (size_t i = 0; i < keys_.size(); i += 2) {
      x = shift(x, keys_[i] + y, width_);
      y = shift(y, keys_[i + 1] + x, height_);
    }
    return int64_t{y} * width_ + x;
  }

  int64_t count_;
  uint32_t width_;
  uint32_t height_;
  std::array<uint64_t, 4> keys_{};
};

}  // namespace hotrow
