#pragma once

// How bf16 operands reach the processor's product instructions, and how the sums get back. Intel's
// matrix units (AMX) set the layout, and AVX-512's dot products read the same one.

#include <immintrin.h>

#include <algorithm>

#include "backend/operations.h"

#define HOTROW_BF16 \
  __attribute__((target("avx512f,avx512bw,avx512vl,avx512bf16,amx-tile,amx-bf16")))
#define HOTROW_BF16_INLINE HOTROW_BF16 inline __attribute__((always_inline))

namespace hotrow::cpu::bf16 {

/// A matrix register holds 16 lines of 64 bytes: 16 rows of a or columns of b, 32 deep, or 16 x 16
/// sums.
constexpr int64_t kLines = 16;
constexpr int64_t kLineBytes = 64;
/// Two registers of a times two of b give a square of sums, in steps of this depth.
constexpr int64_t kSide = 32;
constexpr int64_t kSquare = kSide * kSide;

inline uint32_t first_bits(int64_t count) {
  return static_cast<uint32_t>((uint64_t{1} << std::clamp<int64_t>(count, 0, 32)) - 1);
}

/// A part of a or b. Its width is along the rows or columns of c.
struct Operand {
  const BFloat16* data;
  int64_t stride;
  bool is_by_depth;  ///< Each row in memory has one depth.
  int64_t width;
  int64_t depth;

  Operand part(int64_t first, int64_t most, int64_t first_depth, int64_t most_depth) const {
    return {data + (is_by_depth ? first_depth * stride + first : first * stride + first_depth),
            stride, is_by_depth, std::min(most, width - first),
            std::min(most_depth, depth - first_depth)};
  }
  /// One of `count` runs of its rows in memory.
  Operand share(int64_t number, int64_t count) const {
    const int64_t first = rows() * number / count, size = rows() * (number + 1) / count - first;
    return is_by_depth ? part(0, width, first, size) : part(first, size, 0, depth);
  }
  int64_t rows() const { return is_by_depth ? depth : width; }
  int64_t cols() const { return is_by_depth ? width : depth; }
  int64_t steps() const { return ceil_div(depth, kSide); }
};

/// Asks for a part of a matrix, a few cache lines at a time.
class Fetcher {
 public:
  Fetcher() = default;
  /// It will be all there after `calls` calls of `some`.
  Fetcher(const void* data, int64_t rows, int64_t row_bytes, int64_t stride_bytes, int64_t calls)
      : row_(static_cast<const char*>(data)),
        rows_(rows),
        row_bytes_(row_bytes),
        stride_bytes_(stride_bytes),
        per_call_(ceil_div(rows * ceil_div(row_bytes, kLineBytes), calls)) {}
  Fetcher(const Operand& part, int64_t calls)
      : Fetcher(part.data, part.rows(), 2 * part.cols(), 2 * part.stride, calls) {}

  __attribute__((always_inline)) void some() {
    for (int64_t i = 0; i < per_call_ && rows_ > 0; ++i) {
      __builtin_prefetch(row_ + at_, 0, 2);
      at_ += kLineBytes;
      if (at_ < row_bytes_) continue;
      at_ = 0;
      if (--rows_ > 0) row_ += stride_bytes_;
    }
  }

 private:
  const char* row_ = nullptr;
  int64_t rows_ = 0;
  int64_t row_bytes_ = 0;
  int64_t stride_bytes_ = 0;
  int64_t per_call_ = 0;
  int64_t at_ = 0;
};

/// Transposes 16 x 16 pairs of numbers. GCC 12 wrongly warns of the forms without a mask.
HOTROW_BF16_INLINE void transpose_pairs(__m512i* lines) {
  __m512i mixed[kLines];
#pragma GCC unroll 8
  for (int i = 0; i < kLines; i += 2) {
    mixed[i] = _mm512_maskz_unpacklo_epi32(0xFFFF, lines[i], lines[i + 1]);
    mixed[i + 1] = _mm512_maskz_unpackhi_epi32(0xFFFF, lines[i], lines[i + 1]);
  }
#pragma GCC unroll 8
  for (int64_t pair = 0; pair < kLines / 2; ++pair) {
    const int64_t from = pair / 2 * 4 + pair % 2;
    lines[2 * pair] = _mm512_maskz_unpacklo_epi64(0xFF, mixed[from], mixed[from + 2]);
    lines[2 * pair + 1] = _mm512_maskz_unpackhi_epi64(0xFF, mixed[from], mixed[from + 2]);
  }
#pragma GCC unroll 8
  for (int pair = 0; pair < kLines / 2; ++pair) {
    const int i = pair / 4 * 8 + pair % 4;
    mixed[i] = _mm512_maskz_shuffle_i32x4(0xFFFF, lines[i], lines[i + 4], 0x88);
    mixed[i + 4] = _mm512_maskz_shuffle_i32x4(0xFFFF, lines[i], lines[i + 4], 0xDD);
  }
#pragma GCC unroll 8
  for (int i = 0; i < kLines / 2; ++i) {
    lines[i] = _mm512_maskz_shuffle_i32x4(0xFFFF, mixed[i], mixed[i + 8], 0x88);
    lines[i + 8] = _mm512_maskz_shuffle_i32x4(0xFFFF, mixed[i], mixed[i + 8], 0xDD);
  }
}

/// Copies up to 32 x 32 numbers as two registers, with zeros for the rest. A line of a's registers
/// is one row of a. A line of b's has two depths of 16 columns, in pairs.
template <bool kForB, bool kByDepth>
HOTROW_BF16_INLINE void pack_square(const BFloat16* from, int64_t stride, int64_t rows,
                                    int64_t cols, BFloat16* packed) {
  const __mmask32 columns = first_bits(cols);
#pragma GCC unroll 1
  for (int half = 0; half < 2; ++half) {
    __m512i lines[kLines];
    // Takes number i of this half from one row, then from the other.
    const __m512i pairs = _mm512_add_epi32(
        _mm512_set1_epi32(0x200000 + half * 0x100010),
        _mm512_mullo_epi32(
            _mm512_set1_epi32(0x10001),
            _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)));
    const auto row = [&](int64_t i) HOTROW_BF16 {
      return i < rows ? _mm512_maskz_loadu_epi16(columns, from + i * stride)
                      : _mm512_setzero_si512();
    };
#pragma GCC unroll 16
    for (int64_t i = 0; i < kLines; ++i) {
      lines[i] = kByDepth ? _mm512_permutex2var_epi16(row(2 * i), pairs, row(2 * i + 1))
                          : row(half * kLines + i);
    }
    if constexpr (kForB != kByDepth) transpose_pairs(lines);
#pragma GCC unroll 16
    for (int64_t i = 0; i < kLines; ++i)
      _mm512_store_si512(packed + (half * kLines + i) * kSide, lines[i]);
  }
}

template <bool kForB, bool kByDepth>
HOTROW_BF16 void pack_squares(const Operand part, BFloat16* packed) {
  const int64_t steps = part.steps();
  for (int64_t row = 0; row < part.rows(); row += kSide) {
    for (int64_t col = 0; col < part.cols(); col += kSide) {
      const BFloat16* from = part.data + row * part.stride + col;
      BFloat16* to = packed + (kByDepth ? col * steps + row : row * steps + col) * kSide;
      const int64_t rows = part.rows() - row;
      const int64_t cols = part.cols() - col;
      // With constants, the usual case has no masks or branches.
      if (rows >= kSide && cols >= kSide) {
        pack_square<kForB, kByDepth>(from, part.stride, kSide, kSide, to);
      } else {
        pack_square<kForB, kByDepth>(from, part.stride, rows, cols, to);
      }
    }
  }
}

/// Copies `part` as strips of width 32, one after another.
template <bool kForB>
void pack(const Operand& part, BFloat16* packed) {
  (part.is_by_depth ? pack_squares<kForB, true> : pack_squares<kForB, false>)(part, packed);
}

HOTROW_BF16_INLINE __m512 load_sixteen(const float* from, __mmask16 mask) {
  return _mm512_maskz_loadu_ps(mask, from);
}
HOTROW_BF16_INLINE __m512 load_sixteen(const BFloat16* from, __mmask16 mask) {
  const __m512i wide = _mm512_maskz_cvtepu16_epi32(mask, _mm256_maskz_loadu_epi16(mask, from));
  return _mm512_castsi512_ps(_mm512_maskz_slli_epi32(mask, wide, 16));
}

HOTROW_BF16_INLINE void store_row(float* to, __mmask32 mask, __m512 low, __m512 high) {
  _mm512_mask_storeu_ps(to, mask, low);
  _mm512_mask_storeu_ps(to + kLines, mask >> kLines, high);
}
HOTROW_BF16_INLINE void store_row(BFloat16* to, __mmask32 mask, __m512 low, __m512 high) {
  _mm512_mask_storeu_epi16(to, mask, reinterpret_cast<__m512i>(_mm512_cvtne2ps_pbh(high, low)));
}

/// Writes finished sums to the square of c that starts at a row and a column.
template <class T>
class SquareWriter {
 public:
  HOTROW_BF16_INLINE SquareWriter(const Product& op, int64_t row, int64_t col)
      : c_(op.c.row<T>(row) + col),
        stride_(op.c.stride),
        mask_(first_bits(op.c.cols - col)),
        accumulate_(op.accumulate),
        relu_(op.relu),
        low_bias_(_mm512_setzero_ps()),
        high_bias_(low_bias_) {
    if (op.bias == nullptr) return;
    low_bias_ = load_sixteen(static_cast<const T*>(op.bias) + col, mask_);
    high_bias_ = load_sixteen(static_cast<const T*>(op.bias) + col + kLines, mask_ >> kLines);
  }

  HOTROW_BF16_INLINE void write(int64_t row, __m512 low, __m512 high) const {
    T* to = c_ + row * stride_;
    low += accumulate_ ? load_sixteen(to, mask_) : low_bias_;
    high += accumulate_ ? load_sixteen(to + kLines, mask_ >> kLines) : high_bias_;
    if (relu_) {
      // In this order a NaN stays one.
      low = _mm512_maskz_max_ps(0xFFFF, _mm512_setzero_ps(), low);
      high = _mm512_maskz_max_ps(0xFFFF, _mm512_setzero_ps(), high);
    }
    store_row(to, mask_, low, high);
  }

 private:
  T* c_;
  int64_t stride_;
  __mmask32 mask_;
  bool accumulate_;
  bool relu_;
  __m512 low_bias_;
  __m512 high_bias_;
};

}  // namespace hotrow::cpu::bf16
