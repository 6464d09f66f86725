#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "base/matrix.h"

// An operation on rows can be written once for all devices, as the work of a team: a CPU core's
// vector lanes, or a GPU's warp. It has teams() independent pieces, and run<T>(piece, team) does
// one of them, where T is its type(). A team offers:
//
//   each(n, f)   calls f(i) for each i below n, in any order
//   sum(n, f)    the sum of those calls' results, in a fixed order
//   most(n, f)   their maximum
//   once(f)      calls f() on one member
//
// Each of these sees what the ones before it wrote. Code outside them runs on every member, so it
// may only read.

namespace hotrow {

template <class Op>
concept TeamOperation = requires(const Op op) {
  op.teams();
  op.type();
};

/// GCC does not vectorise a loop that assigns whole structs.
template <class T>
HOTROW_PORTABLE void set_number(T* to, T number) {
  if constexpr (std::is_same_v<T, float>) {
    *to = number;
  } else {
    to->bits = number.bits;
  }
}

template <class T>
HOTROW_PORTABLE void put(T* to, float value) {
  set_number(to, from_float<T>(value));
}

/// row[i] = value(i), or row[i] += value(i).
template <class T, class Team, class Value>
HOTROW_PORTABLE void write_row(const Team& team, T* row, int64_t cols, bool adds,
                               const Value value) {
  if (adds) return team.each(cols, [=](int32_t i) { put(row + i, to_float(row[i]) + value(i)); });
  team.each(cols, [=](int32_t i) { put(row + i, value(i)); });
}

/// e^x to within 2 units in the last place, in plain arithmetic that vectorises. Below -60 it is 0,
/// which keeps slow subnormal numbers out of later products. x may not be above 88.
HOTROW_PORTABLE float quick_exp(float x) {
  // Adding this rounds to a whole number, which then stands in the low bits.
  constexpr float kRounder = 0x1.8p23F;
  const float shifted = x * 1.44269504F + kRounder;
  const float whole = shifted - kRounder;
  const float r = x - whole * 0.693359375F + whole * 2.12194440e-4F;
  const float series =
      1 + r * (0.99999971F +
               r * (0.49999150F + r * (0.16667636F + r * (0.04189793F + r * 0.00829031F))));
  const auto power = copy_bits<float>((copy_bits<uint32_t>(shifted) + 127) << 23);
  return x < -60 ? 0 : series * power;
}

HOTROW_PORTABLE float sigmoid(float x) {
  return 1 / (1 + quick_exp(x < -80 ? 80 : -x));
}

HOTROW_PORTABLE float silu(float x) {
  return x * sigmoid(x);
}

HOTROW_PORTABLE float silu_slope(float x) {
  const float gate = sigmoid(x);
  return gate * (1 + x * (1 - gate));
}

}  // namespace hotrow
