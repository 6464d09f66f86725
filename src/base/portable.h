#pragma once

#include <cstdint>
#include <cstring>

/// Marks arithmetic that is written once and compiled for both the host and a GPU.
#if defined(__CUDACC__) || defined(__HIP__)
#define HOTROW_PORTABLE __host__ __device__ __forceinline__
#else
#define HOTROW_PORTABLE inline __attribute__((always_inline))
#endif

namespace hotrow {

/// std::bit_cast, which device code cannot call.
template <class To, class From>
HOTROW_PORTABLE To copy_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

/// std::min, which device code cannot call.
HOTROW_PORTABLE constexpr int64_t least(int64_t left, int64_t right) {
  return left < right ? left : right;
}

HOTROW_PORTABLE constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

HOTROW_PORTABLE constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace hotrow
