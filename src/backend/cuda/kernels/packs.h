#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include "base/matrix.h"

// A thread reads and writes N neighbouring elements in one access.

/// Before a loop that should not be unrolled: the registers would cost more threads than it gains.
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
#define HOTROW_KEEP_LOOP _Pragma("unroll 1")
#else
#define HOTROW_KEEP_LOOP
#endif

namespace hotrow::cuda {

constexpr int kWidestAccess = 16;  // Bytes.

template <int N>
struct Floats {
  float at[N] = {};

  HOTROW_PORTABLE float& operator[](int i) { return at[i]; }
  HOTROW_PORTABLE float operator[](int i) const { return at[i]; }
  HOTROW_PORTABLE void operator+=(const Floats& other) {
    for (int i = 0; i < N; ++i) at[i] += other[i];
  }
  HOTROW_PORTABLE Floats operator*(float factor) const {
    Floats result;
    for (int i = 0; i < N; ++i) result[i] = at[i] * factor;
    return result;
  }
};

template <class T, int N>
struct alignas(sizeof(T) * N < kWidestAccess ? sizeof(T) * N : kWidestAccess) Pack {
  T at[N];
};

template <int N, class T>
HOTROW_PORTABLE Floats<N> load(const T* from) {
  const Pack<T, N> pack = *reinterpret_cast<const Pack<T, N>*>(from);
  Floats<N> values;
  for (int i = 0; i < N; ++i) values[i] = to_float(pack.at[i]);
  return values;
}

template <class Packed>
HOTROW_PORTABLE void store_whole(const Packed& pack, Packed* to) {
#ifdef __CUDA_ARCH__
  // nvcc splits some plain stores into one for each element. The intrinsic is the same store,
  // whole.
  using Vector = std::conditional_t<sizeof pack == sizeof(uint2), uint2, uint4>;
  if constexpr (sizeof pack == sizeof(Vector)) {
    __stwb(reinterpret_cast<Vector*>(to), copy_bits<Vector>(pack));
  } else {
    *to = pack;
  }
#else
  *to = pack;
#endif
}

template <int N, class T>
HOTROW_PORTABLE void store(const Floats<N>& values, T* to) {
  Pack<T, N> pack;
  for (int i = 0; i < N; ++i) pack.at[i] = from_float<T>(values[i]);
  store_whole(pack, reinterpret_cast<Pack<T, N>*>(to));
}

constexpr int kTermsInFlight = 4;

/// Adds term(k) to `sum` for each k of [begin, end) in order, with several loads in flight.
template <class Sum, class Index, class Term>
HOTROW_PORTABLE void add_terms(Sum& sum, Index begin, Index end, const Term& term) {
  HOTROW_KEEP_LOOP
  for (; begin + kTermsInFlight <= end; begin += kTermsInFlight) {
    Sum terms[kTermsInFlight];
    for (int i = 0; i < kTermsInFlight; ++i) terms[i] = term(begin + i);
    for (const Sum& loaded : terms) sum += loaded;
  }
  HOTROW_KEEP_LOOP
  for (; begin < end; ++begin) sum += term(begin);
}

/// An array whose rows of `width` floats have no gaps, for with_pack_size().
inline Matrix rows_of(const float* data, int64_t width) {
  return {const_cast<float*>(data), NumberType::kFloat32, 1, width, width};
}

/// Calls body(std::integral_constant<int, N>) with N = kWide if every row of every matrix is made
/// of aligned packs of that size, and with N = 1 otherwise. Matrices with no data do not count.
template <int kWide, class Body>
void with_pack_size(std::initializer_list<Matrix> matrices, const Body& body) {
  const bool fits = std::all_of(matrices.begin(), matrices.end(), [](const Matrix& m) {
    const auto alignment = std::min<uintptr_t>(kWide * size_of(m.type), kWidestAccess);
    return m.data == nullptr || (m.cols % kWide == 0 && m.stride % kWide == 0 &&
                                 reinterpret_cast<uintptr_t>(m.data) % alignment == 0);
  });
  if (fits) return body(std::integral_constant<int, kWide>{});
  body(std::integral_constant<int, 1>{});
}

template <class T>
constexpr int kWidestPack = kWidestAccess / sizeof(T);

}  // namespace hotrow::cuda
