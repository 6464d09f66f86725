#pragma once

#include <cstddef>
#include <cstring>
#include <span>

#include "base/numbers.h"

// Between floats and stored numbers of any type, which need not be aligned.

namespace hotrow {

inline void widen_numbers(NumberType type, const std::byte* stored, std::span<float> values) {
  with_type(type, [&]<class T>(T number) {
    for (size_t i = 0; i < values.size(); ++i) {
      std::memcpy(&number, stored + i * sizeof(T), sizeof(T));
      values[i] = to_float(number);
    }
  });
}

/// Rounds to the nearest.
inline void narrow_numbers(NumberType type, std::span<const float> values, std::byte* stored) {
  with_type(type, [&]<class T>(T number) {
    for (size_t i = 0; i < values.size(); ++i) {
      number = from_float<T>(values[i]);
      std::memcpy(stored + i * sizeof(T), &number, sizeof(T));
    }
  });
}

/// As safetensors files spell it.
constexpr const char* dtype_of(NumberType type) {
  if (type == NumberType::kBFloat16) return "BF16";
  return type == NumberType::kFloat16 ? "F16" : "F32";
}

}  // namespace hotrow
