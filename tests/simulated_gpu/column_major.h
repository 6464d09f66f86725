#pragma once

#include <cstdint>
#include <vector>

#include "base/numbers.h"

// The arithmetic of the simulated cuBLASLt and rocBLAS.

namespace hotrow {

/// A column-major matrix, or a batch of them.
struct ColumnMajor {
  NumberType type;
  int64_t rows, cols, leading, step;
  int32_t count;
  bool transposed;

  // These are of the matrix after its transposition.
  int64_t height() const { return transposed ? cols : rows; }
  int64_t width() const { return transposed ? rows : cols; }
  int64_t offset(int64_t batch, int64_t i, int64_t j) const {
    return batch * step + (transposed ? i * leading + j : j * leading + i);
  }

  float get(const void* data, int64_t at) const {
    float value = 0;
    with_type(type, [&]<class T>(T) { value = to_float(static_cast<const T*>(data)[at]); });
    return value;
  }
  void put(void* data, int64_t at, float value) const {
    with_type(type, [&]<class T>(T) { static_cast<T*>(data)[at] = from_float<T>(value); });
  }
};

/// d = alpha a b + beta c, then a bias for each row, then a ReLU.
struct ColumnMajorProduct {
  ColumnMajor a, b, c, d;
  const void* bias = nullptr;
  bool relu = false;
  bool rounds_to_tf32 = false;

  bool has_valid_shapes() const {
    const auto fits = [&](const ColumnMajor& m) {
      return m.leading >= m.rows && m.count == d.count;
    };
    return fits(a) && fits(b) && fits(c) && fits(d) && d.count <= 65535 && a.height() == d.rows &&
           b.width() == d.cols && a.width() == b.height();
  }
  bool has_valid_types() const {
    return a.type == b.type && c.type == d.type &&
           (d.type == a.type || d.type == NumberType::kFloat32);
  }

  void compute(float alpha, const void* a_data, const void* b_data, float beta, const void* c_data,
               void* d_data, bool backwards) const {
    const int64_t depth = a.width();
    std::vector<float> left(d.rows * depth);
    std::vector<float> sums;
    for (int64_t batch = 0; batch < d.count; ++batch) {
      for (int64_t at = 0; at < d.rows * depth; ++at)
        left[at] = operand(a, a_data, a.offset(batch, at % d.rows, at / d.rows));
      for (int64_t j = 0; j < d.cols; ++j) {
        sums.assign(d.rows, 0);
        for (int64_t n = 0; n < depth; ++n) {
          const int64_t k = backwards ? depth - 1 - n : n;
          const float right = operand(b, b_data, b.offset(batch, k, j));
          for (int64_t i = 0; i < d.rows; ++i) sums[i] += left[k * d.rows + i] * right;
        }
        for (int64_t i = 0; i < d.rows; ++i) {
          float sum = sums[i] * alpha;
          if (beta != 0) sum += beta * c.get(c_data, c.offset(batch, i, j));
          if (bias != nullptr) sum += d.get(bias, i);
          d.put(d_data, d.offset(batch, i, j), relu ? fmaxf(sum, 0) : sum);
        }
      }
    }
  }

  float operand(const ColumnMajor& layout, const void* data, int64_t at) const {
    const float value = layout.get(data, at);
    if (!rounds_to_tf32) return value;
    return copy_bits<float>((copy_bits<uint32_t>(value) + 0x1000) & 0xFFFFE000);
  }
};

}  // namespace hotrow
