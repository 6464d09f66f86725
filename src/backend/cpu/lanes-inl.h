// Vector helpers. Highway compiles this once for each instruction set, hence the toggled guard.

#if defined(HOTROW_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HOTROW_LANES_INL_H
#undef HOTROW_LANES_INL_H
#else
#define HOTROW_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>

#include "backend/teams.h"

HWY_BEFORE_NAMESPACE();
namespace hotrow::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using AllLanes = hn::ScalableTag<float>;
using OneLane = hn::CappedTag<float, 1>;

template <class D>
HWY_INLINE hn::Vec<D> load(D d, const float* from) {
  return hn::LoadU(d, from);
}

template <class D>
HWY_INLINE void store(hn::Vec<D> values, D d, float* to) {
  hn::StoreU(values, d, to);
}

template <class D>
HWY_INLINE hn::Vec<D> load(D d, const BFloat16* from) {
  const auto halves = hn::LoadU(hn::Rebind<uint16_t, D>(), &from->bits);
  return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), halves)));
}

/// Rounds as from_float() does. Highway's own conversion truncates, which biases gradients.
template <class D>
HWY_INLINE void store(hn::Vec<D> values, D d, BFloat16* to) {
  const hn::RebindToUnsigned<D> words;
  const hn::Rebind<uint16_t, D> halves;
  const auto nan = hn::BitCast(d, hn::Set(words, 0x7FC00000));
  const auto bits = hn::BitCast(words, hn::IfThenElse(hn::IsNaN(values), nan, values));
  const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1));
  const auto rounded = hn::ShiftRight<16>(hn::Add(hn::Add(bits, hn::Set(words, 0x7FFF)), odd));
  hn::StoreU(hn::DemoteTo(halves, hn::BitCast(hn::RebindToSigned<D>(), rounded)), halves,
             &to->bits);
}

// Loss scaling needs fp16's infinities, which Highway's emulated conversions do not promise.
template <class D>
HWY_INLINE hn::Vec<D> load(D d, const Float16* from) {
  const hn::RebindToSigned<D> words;
  const auto bits = hn::PromoteTo(words, hn::LoadU(hn::Rebind<uint16_t, D>(), &from->bits));
  const auto magnitude = hn::And(bits, hn::Set(words, 0x7FFF));
  const auto bias =
      hn::IfThenElse(hn::Lt(magnitude, hn::Set(words, 0x7C00)), hn::Set(words, (127 - 15) << 23),
                     hn::Set(words, (255 - 31) << 23));
  const auto subnormal = hn::Mul(hn::ConvertTo(d, magnitude), hn::Set(d, 0x1p-24F));
  const auto result =
      hn::IfThenElse(hn::Lt(magnitude, hn::Set(words, 0x0400)), hn::BitCast(words, subnormal),
                     hn::Add(hn::ShiftLeft<13>(magnitude), bias));
  return hn::BitCast(d, hn::Or(result, hn::ShiftLeft<16>(hn::Xor(bits, magnitude))));
}

template <class D>
HWY_NOINLINE void store(hn::Vec<D> values, D d, Float16* to) {
  float lanes[hn::MaxLanes(D())];
  hn::StoreU(values, d, lanes);
  for (size_t i = 0; i < hn::Lanes(d); ++i) to[i] = from_float<Float16>(lanes[i]);
}

/// As store(), for activations and their gradients. Where the processor rounds to bf16 itself, it
/// makes subnormal numbers zero, as its matmuls do.
template <class D, class T>
HWY_INLINE void store_activations(hn::Vec<D> values, D d, T* to) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  if constexpr (std::is_same_v<T, BFloat16> && hn::MaxLanes(D()) == 16) {
    if (__builtin_cpu_supports("avx512bf16")) {
      __m256i halves;
      asm("vcvtneps2bf16 %1, %0" : "=v"(halves) : "v"(values.raw));
      return _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), halves);
    }
  }
#endif
  store(values, d, to);
}

/// Calls body(d, i) over [first, size): whole vectors, then single lanes. Rows of 8 values are
/// common, and would be all single lanes with wider vectors, so 8 at once come between.
template <class Body>
HWY_INLINE void for_lanes(int64_t first, int64_t size, const Body& body) {
  const auto lanes = static_cast<int64_t>(hn::Lanes(AllLanes()));
  int64_t i = first;
  for (; i + lanes <= size; i += lanes) body(AllLanes(), i);
  if constexpr (hn::MaxLanes(AllLanes()) > 8) {
    const hn::CappedTag<float, 8> eight;
    for (const auto step = static_cast<int64_t>(hn::Lanes(eight)); i + step <= size; i += step)
      body(eight, i);
  }
  for (; i < size; ++i) body(OneLane(), i);
}

HWY_INLINE void prefetch_row(const void* array, int64_t row, int64_t bytes) {
  for (int64_t i = 0; i < bytes; i += 64)
    __builtin_prefetch(static_cast<const char*>(array) + row * bytes + i);
}

/// A row of a sum, and the row whose turn comes a little later.
template <class T>
struct Term {
  const T* row;
  float weight;
  const T* upcoming;
};

/// out = the weighted sum of term(k) for k in [begin, end), kept in registers.
template <class TermAt, class Out>
HWY_INLINE void sum_rows(int64_t begin, int64_t end, const TermAt& term, int64_t dim, Out* out) {
  const AllLanes all;
  const auto lanes = static_cast<int64_t>(hn::Lanes(all));
  int64_t column = 0;
  for (; column + 4 * lanes <= dim; column += 4 * lanes) {
    auto sum0 = hn::Zero(all);
    auto sum1 = sum0;
    auto sum2 = sum0;
    auto sum3 = sum0;
    for (int64_t k = begin; k < end; ++k) {
      const auto [row, weight, upcoming] = term(k);
      for (int64_t i = 0; i < 4 * lanes; i += 64 / sizeof *row) {
        __builtin_prefetch(upcoming + column + i);
      }
      const auto weights = hn::Set(all, weight);
      sum0 = hn::MulAdd(load(all, row + column), weights, sum0);
      sum1 = hn::MulAdd(load(all, row + column + lanes), weights, sum1);
      sum2 = hn::MulAdd(load(all, row + column + 2 * lanes), weights, sum2);
      sum3 = hn::MulAdd(load(all, row + column + 3 * lanes), weights, sum3);
    }
    store(sum0, all, out + column);
    store(sum1, all, out + column + lanes);
    store(sum2, all, out + column + 2 * lanes);
    store(sum3, all, out + column + 3 * lanes);
  }
  for_lanes(column, dim, [&](auto d, int64_t i) HWY_ATTR {
    auto sum = hn::Zero(d);
    for (int64_t k = begin; k < end; ++k) {
      const auto [row, weight, upcoming] = term(k);
      __builtin_prefetch(upcoming + i);
      sum = hn::MulAdd(load(d, row + i), hn::Set(d, weight), sum);
    }
    store(sum, d, out + i);
  });
}

}  // namespace hotrow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
