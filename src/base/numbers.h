#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "base/portable.h"

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

namespace hotrow {

enum class NumberType : int32_t { kFloat32, kBFloat16, kFloat16 };

struct BFloat16 {
  uint16_t bits;
};

struct Float16 {
  uint16_t bits;
};

HOTROW_PORTABLE constexpr int64_t size_of(NumberType type) {
  return type == NumberType::kFloat32 ? 4 : 2;
}

/// Calls `body` with a zero of the C++ type that `type` names.
template <class Body>
void with_type(NumberType type, const Body& body) {
  switch (type) {
    case NumberType::kFloat32:
      return body(float{});
    case NumberType::kBFloat16:
      return body(BFloat16{});
    case NumberType::kFloat16:
      return body(Float16{});
  }
}

HOTROW_PORTABLE bool is_finite(float value) {
  return (copy_bits<uint32_t>(value) & 0x7F800000) != 0x7F800000;
}

HOTROW_PORTABLE float to_float(float value) {
  return value;
}

HOTROW_PORTABLE float to_float(BFloat16 value) {
  return copy_bits<float>(static_cast<uint32_t>(value.bits) << 16);
}

HOTROW_PORTABLE float to_float(Float16 value) {
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
  return __half2float(__ushort_as_half(value.bits));
#else
  const uint32_t magnitude = value.bits & 0x7FFF;
  float result = copy_bits<float>((magnitude << 13) + ((127U - 15) << 23));
  if (magnitude < 0x0400) result = static_cast<float>(magnitude) * 0x1p-24F;
  if (magnitude >= 0x7C00) result = copy_bits<float>(magnitude << 13 | 0x7F800000);
  return (value.bits & 0x8000) != 0 ? -result : result;
#endif
}

/// Rounds to the nearest, ties to even. Overflow gives infinity, and NaN stays NaN.
template <class T>
HOTROW_PORTABLE T from_float(float value) {
  if constexpr (std::is_same_v<T, float>) {
    return value;
  } else if constexpr (std::is_same_v<T, BFloat16>) {
#ifdef __CUDA_ARCH__
    return {__bfloat16_as_ushort(__float2bfloat16_rn(value))};
#else
    const auto bits = copy_bits<uint32_t>(value);
    const uint32_t rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    return {static_cast<uint16_t>((bits & 0x7FFFFFFF) > 0x7F800000 ? 0x7FC0 : rounded)};
#endif
  } else {
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
    return {__half_as_ushort(__float2half_rn(value))};
#else
    const uint32_t magnitude = copy_bits<uint32_t>(value) & 0x7FFFFFFF;
    uint32_t result = (magnitude - ((127U - 15) << 23) + 0xFFF + (magnitude >> 13 & 1)) >> 13;
    // Near 0.5 a float's last place is worth 2^-24, so the addition rounds as a subnormal half
    // does.
    if (fabsf(value) < 0x1p-14F) result = copy_bits<uint32_t>(fabsf(value) + 0.5F) & 0x7FF;
    if (fabsf(value) >= 65520) result = 0x7C00;
    if (magnitude > 0x7F800000) result = 0x7E00;
    return {static_cast<uint16_t>(result | (copy_bits<uint32_t>(value) >> 16 & 0x8000))};
#endif
  }
}

/// Rounds to one of the two neighbours, each with a chance that falls with its distance, given
/// uniform `noise`. On average nothing is lost, so steps below half a last place still add up.
template <class T>
HOTROW_PORTABLE T round_at_random(float value, uint32_t noise) {
  const auto bits = copy_bits<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7FFFFFFF;
  const bool is_nan = magnitude > 0x7F800000;
  if constexpr (std::is_same_v<T, float>) {
    return value;
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return {static_cast<uint16_t>(is_nan ? 0x7FC0 : (bits + (noise & 0xFFFF)) >> 16)};
  } else {
    // The half's bits, with 13 more below them.
    const bool is_subnormal = magnitude < (127U - 14) << 23;
    const auto subnormal = static_cast<int32_t>((is_subnormal ? fabsf(value) : 0) * 0x1p37F);
    const uint32_t exact = is_subnormal ? subnormal : magnitude - ((127U - 15) << 23);
    const uint32_t rounded = (exact + (noise & 0x1FFF)) >> 13;
    const uint32_t result = is_nan ? 0x7E00 : (rounded < 0x7C00 ? rounded : 0x7C00);
    return {static_cast<uint16_t>(result | (bits >> 16 & 0x8000))};
  }
}

}  // namespace hotrow
