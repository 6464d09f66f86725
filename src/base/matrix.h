#pragma once

#include <cstddef>
#include <cstdint>

#include "base/numbers.h"

namespace hotrow {

/// A row-major view of memory that it does not own, on the host or a device.
struct Matrix {
  void* data = nullptr;
  NumberType type = NumberType::kFloat32;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t stride = 0;  ///< Elements from one row to the next.

  template <class T>
  HOTROW_PORTABLE T* row(int64_t index) const {
    return static_cast<T*>(data) + index * stride;
  }

  /// The same shape, starting `elements` further on.
  Matrix shifted(int64_t elements) const {
    return {static_cast<std::byte*>(data) + elements * size_of(type), type, rows, cols, stride};
  }
  Matrix top(int64_t count) const { return {data, type, count, cols, stride}; }
  Matrix columns(int64_t first, int64_t count) const {
    return {shifted(first).data, type, rows, count, stride};
  }
  int64_t bytes() const { return rows * stride * size_of(type); }
};

}  // namespace hotrow
