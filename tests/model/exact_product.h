#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <string>
#include <vector>

#include "backend/backend.h"

// Checks a product of any size exactly. Its operands are -1, 0 and 1, so that every sum is a whole
// number that fp32 holds, in whatever order a kernel takes it. They are random along the depth and
// repeat along the result's sides, so that the reference is small.

namespace hotrow {

/// Values that repeat to fill a matrix.
struct Tile {
  int64_t rows;
  int64_t cols;
  std::vector<float> values = std::vector<float>(rows * cols);

  static Tile random(int64_t rows, int64_t cols, uint64_t seed) {
    Tile tile{rows, cols};
    for (int64_t i = 0; i < rows * cols; ++i)
      tile.values[i] = static_cast<float>(RandomKey{seed}.at(i).below(3)) - 1;
    return tile;
  }

  Tile transposed() const {
    Tile tile{cols, rows};
    for (int64_t i = 0; i < rows * cols; ++i) tile.values[i % cols * rows + i / cols] = values[i];
    return tile;
  }

  /// The memory of `matrix` from its first element to its last, with NaN between its rows.
  std::string spread_over(const Matrix& matrix) const {
    const int64_t size = size_of(matrix.type);
    std::string bytes(((matrix.rows - 1) * matrix.stride + matrix.cols) * size, '\xFF');
    for (int64_t r = 0; r < matrix.rows; ++r) {
      char* row = bytes.data() + r * matrix.stride * size;
      if (r >= rows) {
        std::memcpy(row, row - rows * matrix.stride * size, matrix.cols * size);
        continue;
      }
      with_type(matrix.type, [&]<class T>(T) {
        for (int64_t c = 0; c < std::min(cols, matrix.cols); ++c) {
          const T value = from_float<T>(values[r * cols + c]);
          std::memcpy(row + c * size, &value, size);
        }
      });
      for (int64_t done = cols; done < matrix.cols; done *= 2)
        std::memcpy(row + done * size, row, std::min(done, matrix.cols - done) * size);
    }
    return bytes;
  }

  void upload(Stream& stream, const Matrix& matrix) const {
    const std::string bytes = spread_over(matrix);
    stream.upload_bytes(matrix.data, bytes.data(), std::ssize(bytes));
  }

  testing::AssertionResult fills(Stream& stream, const Matrix& matrix) const {
    const std::string want = spread_over(matrix);
    std::string got(want.size(), 0);
    stream.download_bytes(got.data(), matrix.data, std::ssize(got));
    testing::AssertionResult result = testing::AssertionSuccess();
    if (got == want) return result;
    // The bytes also differ where a zero has the other sign, which is no error.
    with_type(matrix.type, [&]<class T>(T) {
      for (size_t at = 0; at < got.size(); at += sizeof(T)) {
        if (std::memcmp(&got[at], &want[at], sizeof(T)) == 0) continue;
        T pair[2];
        std::memcpy(&pair[0], &got[at], sizeof(T));
        std::memcpy(&pair[1], &want[at], sizeof(T));
        if (to_float(pair[0]) == to_float(pair[1])) continue;
        result = testing::AssertionFailure() << fmt::format(
                     "({}, {}) is {}, not {}", at / sizeof(T) / matrix.stride,
                     at / sizeof(T) % matrix.stride, to_float(pair[0]), to_float(pair[1]));
        return;
      }
    });
    return result;
  }
};

/// Overwrites the operands of a single product where they lie, runs it, and checks its result.
inline testing::AssertionResult is_exact(Stream& stream, const Product& product) {
  // Primes, so that a block that is out of place by a power of two has other values.
  constexpr int64_t kRows = 29;
  constexpr int64_t kCols = 31;
  const int64_t depth = product.depth();
  const Tile a = Tile::random(kRows, depth, 1);
  const Tile b = Tile::random(kCols, depth, 2);
  const Tile bias = Tile::random(1, kCols, 3);
  Tile c = Tile::random(kRows, kCols, 4);

  (product.transpose_a ? a.transposed() : a).upload(stream, product.a);
  (product.transpose_b ? b : b.transposed()).upload(stream, product.b);
  (product.accumulate ? c : Tile{1, 1, {NAN}}).upload(stream, product.c);
  if (product.bias != nullptr) {
    const int64_t cols = product.c.cols;
    bias.upload(stream, {const_cast<void*>(product.bias), product.c.type, 1, cols, cols});
  }

  stream.run(product);

  for (int64_t i = 0; i < kRows * kCols; ++i) {
    const float* left = &a.values[i / kCols * depth];
    const float* right = &b.values[i % kCols * depth];
    float sum = product.accumulate ? c.values[i] : 0;
    for (int64_t k = 0; k < depth; ++k) sum += left[k] * right[k];
    if (product.bias != nullptr) sum += bias.values[i % kCols];
    c.values[i] = product.relu ? std::max(sum, 0.0F) : sum;
  }
  return c.fills(stream, product.c);
}

}  // namespace hotrow
