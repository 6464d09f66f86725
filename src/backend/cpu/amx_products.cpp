// bf16 products on Intel's matrix units (AMX). They multiply faster than memory can feed them, so
// the work is in the order of blocks and in fetching the next operands during the arithmetic.

#include "backend/cpu/kernels.h"

#ifdef __x86_64__

#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <dnnl.hpp>

#define HOTROW_AMX __attribute__((target("avx512f,avx512bw,avx512vl,avx512bf16,amx-tile,amx-bf16")))
#define HOTROW_AMX_INLINE HOTROW_AMX inline __attribute__((always_inline))

namespace hotrow::cpu {
namespace {

/// A register holds 16 lines of 64 bytes: 16 rows of a or columns of b, 32 deep, or 16 x 16 sums.
constexpr int64_t kLines = 16;
constexpr int64_t kLineBytes = 64;
/// Two registers of a times two of b give a square of sums, in steps of this depth.
constexpr int64_t kSide = 32;
constexpr int64_t kSquare = kSide * kSide;
/// A strip of a then fits the first cache, and a block's part of b the second.
constexpr int64_t kMostDepth = 576;
constexpr int64_t kMostBlockSide = 1024;

/// The compiler does not know that the units' loads and stores touch memory.
inline void order_memory() {
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

void configure_units() {
  struct alignas(64) Configuration {
    std::array<uint8_t, 16> palette{1};
    std::array<uint16_t, 16> bytes{64, 64, 64, 64, 64, 64, 64, 64};
    std::array<uint8_t, 16> lines{16, 16, 16, 16, 16, 16, 16, 16};
  };
  static constexpr Configuration kConfiguration;
  asm volatile("ldtilecfg %0" : : "m"(kConfiguration));
}

uint32_t first_bits(int64_t count) {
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
HOTROW_AMX_INLINE void transpose_pairs(__m512i* lines) {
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
HOTROW_AMX_INLINE void pack_square(const BFloat16* from, int64_t stride, int64_t rows, int64_t cols,
                                   BFloat16* packed) {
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
    const auto row = [&](int64_t i) HOTROW_AMX {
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
HOTROW_AMX void pack_squares(const Operand part, BFloat16* packed) {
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

/// Multiplies a strip of a by one of b, on top of `earlier` unless that is null.
HOTROW_AMX_INLINE void multiply_strips(const BFloat16* a, const BFloat16* b, int64_t steps,
                                       const float* earlier, float* sums, Fetcher& next_a,
                                       Fetcher& next_c) {
  constexpr int64_t kHalf = kSquare / 2;
  constexpr int64_t kSumBytes = kSide * sizeof(float);
  order_memory();
  if (earlier == nullptr) {
    _tile_zero(0);
    _tile_zero(1);
    _tile_zero(2);
    _tile_zero(3);
  } else {
    _tile_loadd(0, earlier, kSumBytes);
    _tile_loadd(1, earlier + kLines, kSumBytes);
    _tile_loadd(2, earlier + kHalf, kSumBytes);
    _tile_loadd(3, earlier + kHalf + kLines, kSumBytes);
  }
  for (int64_t step = 0; step < steps; ++step, a += kSquare, b += kSquare) {
    // b passes through once, and must not push a out of the first cache.
    _tile_stream_loadd(6, b, kLineBytes);
    _tile_loadd(4, a, kLineBytes);
    _tile_dpbf16ps(0, 4, 6);
    _tile_stream_loadd(7, b + kHalf, kLineBytes);
    _tile_dpbf16ps(1, 4, 7);
    _tile_loadd(5, a + kHalf, kLineBytes);
    _tile_dpbf16ps(2, 5, 6);
    _tile_dpbf16ps(3, 5, 7);
    next_a.some();
    next_c.some();
  }
  _tile_stored(0, sums, kSumBytes);
  _tile_stored(1, sums + kLines, kSumBytes);
  _tile_stored(2, sums + kHalf, kSumBytes);
  _tile_stored(3, sums + kHalf + kLines, kSumBytes);
  order_memory();
}

HOTROW_AMX_INLINE __m512 load_sixteen(const float* from, __mmask16 mask) {
  return _mm512_maskz_loadu_ps(mask, from);
}
HOTROW_AMX_INLINE __m512 load_sixteen(const BFloat16* from, __mmask16 mask) {
  const __m512i wide = _mm512_maskz_cvtepu16_epi32(mask, _mm256_maskz_loadu_epi16(mask, from));
  return _mm512_castsi512_ps(_mm512_maskz_slli_epi32(mask, wide, 16));
}

HOTROW_AMX_INLINE void store_row(float* to, __mmask32 mask, __m512 low, __m512 high) {
  _mm512_mask_storeu_ps(to, mask, low);
  _mm512_mask_storeu_ps(to + kLines, mask >> kLines, high);
}
HOTROW_AMX_INLINE void store_row(BFloat16* to, __mmask32 mask, __m512 low, __m512 high) {
  _mm512_mask_storeu_epi16(to, mask, reinterpret_cast<__m512i>(_mm512_cvtne2ps_pbh(high, low)));
}

/// Writes a square of finished sums to c.
template <class T>
HOTROW_AMX_INLINE void write_square(const Product& op, const float* sums, int64_t row,
                                    int64_t col) {
  const __mmask32 mask = first_bits(op.c.cols - col);
  const int64_t stride = op.c.stride;
  const bool accumulate = op.accumulate;
  const bool relu = op.relu;
  const __m512 zero = _mm512_setzero_ps();
  const T* bias = op.bias == nullptr ? nullptr : static_cast<const T*>(op.bias) + col;
  const __m512 low_bias = bias == nullptr ? zero : load_sixteen(bias, mask);
  const __m512 high_bias = bias == nullptr ? zero : load_sixteen(bias + kLines, mask >> kLines);
  T* c = op.c.row<T>(row) + col;
  for (int64_t i = 0, rows = std::min(kSide, op.c.rows - row); i < rows; ++i) {
    T* to = c + i * stride;
    __m512 low = _mm512_load_ps(sums + i * kSide);
    __m512 high = _mm512_load_ps(sums + i * kSide + kLines);
    low += accumulate ? load_sixteen(to, mask) : low_bias;
    high += accumulate ? load_sixteen(to + kLines, mask >> kLines) : high_bias;
    if (relu) {
      // In this order a NaN stays one.
      low = _mm512_maskz_max_ps(0xFFFF, zero, low);
      high = _mm512_maskz_max_ps(0xFFFF, zero, high);
    }
    store_row(to, mask, low, high);
  }
}

/// The size of the blocks of c, and of the layers of depth that each is summed in.
struct Blocks {
  int64_t rows;
  int64_t cols;
  int64_t depth;
  bool has_layers;

  Blocks(const Product& op, int64_t threads) : has_layers(op.depth() > kMostDepth) {
    const auto even_parts = [](int64_t size, int64_t parts) {
      return round_up(ceil_div(size, parts), kSide);
    };
    depth = even_parts(op.depth(), ceil_div(op.depth(), kMostDepth));
    int64_t down = has_layers ? ceil_div(op.c.rows, kMostBlockSide) : 1;
    int64_t across = ceil_div(op.c.cols, kMostBlockSide);
    // Threads get equal shares, of blocks as square as can be.
    while (down * across % threads != 0 && down * across < 8 * threads)
      ++(op.c.rows / down >= op.c.cols / across ? down : across);
    rows = even_parts(op.c.rows, down);
    cols = even_parts(op.c.cols, across);
  }

  int64_t sum_floats() const { return has_layers ? rows * cols : kSquare; }
  int64_t scratch_floats() const { return sum_floats() + (kSide + cols) * depth / 2; }
};

template <class T>
HOTROW_AMX void multiply_block(const Product& op, const Blocks& blocks, int64_t first_row,
                               int64_t first_col, float* scratch) {
  const Operand all_a{op.a.row<BFloat16>(0), op.a.stride, op.transpose_a, op.c.rows, op.depth()};
  const Operand all_b{op.b.row<BFloat16>(0), op.b.stride, !op.transpose_b, op.c.cols, op.depth()};
  auto* packed_a = reinterpret_cast<BFloat16*>(scratch + blocks.sum_floats());
  BFloat16* packed_b = packed_a + kSide * blocks.depth;
  const int64_t rows = std::min(blocks.rows, op.c.rows - first_row);

  configure_units();
  for (int64_t k = 0; k < op.depth(); k += blocks.depth) {
    const bool is_last = k + blocks.depth >= op.depth();
    const Operand a = all_a.part(first_row, rows, k, blocks.depth);
    const Operand b = all_b.part(first_col, blocks.cols, k, blocks.depth);
    const int64_t steps = a.steps();
    const int64_t calls = steps * ceil_div(b.width, kSide);
    pack<true>(b, packed_b);
    for (int64_t row = 0; row < rows; row += kSide) {
      pack<false>(a.part(row, kSide, 0, a.depth), packed_a);
      Fetcher next_a;
      Fetcher next_c;
      if (const int64_t next = row + kSide; next < rows) {
        next_a = {a.part(next, kSide, 0, a.depth), calls};
        if (is_last) {
          next_c = {op.c.row<T>(first_row + next) + first_col, std::min(kSide, rows - next),
                    b.width * int64_t{sizeof(T)}, op.c.stride * int64_t{sizeof(T)}, calls};
        }
      }
      for (int64_t col = 0; col < b.width; col += kSide) {
        float* sums = scratch + (blocks.has_layers ? row * blocks.cols + col * kSide : 0);
        multiply_strips(packed_a, packed_b + col * steps * kSide, steps, k > 0 ? sums : nullptr,
                        sums, next_a, next_c);
        if (is_last) write_square<T>(op, sums, first_row + row, first_col + col);
      }
    }
  }
  _tile_release();
}

bool has_amx() {
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  // Asking oneDNN lets ONEDNN_MAX_CPU_ISA turn the units off for both.
  const auto wanted = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_amx);
  static const bool has =
      (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & wanted) == wanted &&
      syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  return has;
}

}  // namespace

bool try_amx_product(const Product& op, Context& context) {
  if (op.a.type != NumberType::kBFloat16 || op.count > 1 || op.flops() == 0 || !has_amx())
    return false;
  const Blocks blocks(op, context.threads.count());
  const int64_t across = ceil_div(op.c.cols, blocks.cols);
  const int64_t count = ceil_div(op.c.rows, blocks.rows) * across;
  auto* scratch = context.scratch.array<float>(context.threads.count() * blocks.scratch_floats());
  const auto multiply =
      op.c.type == NumberType::kFloat32 ? multiply_block<float> : multiply_block<BFloat16>;
  context.threads.share_tasks(count, [&](int64_t block, int thread) {
    multiply(op, blocks, block / across * blocks.rows, block % across * blocks.cols,
             scratch + thread * blocks.scratch_floats());
  });
  return true;
}

}  // namespace hotrow::cpu

#else

namespace hotrow::cpu {

bool try_amx_product(const Product& /*op*/, Context& /*context*/) {
  return false;
}

}  // namespace hotrow::cpu

#endif
