// bf16 products on x86: with Intel's matrix units (AMX), or else with AVX-512's dot products. Both
// multiply faster than memory can feed them, so the work is in the order of blocks and in fetching
// the next operands during the arithmetic.

#include "backend/cpu/kernels.h"

#ifdef __x86_64__

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>
#include <dnnl.hpp>

#include "backend/cpu/bf16_strips.h"

namespace hotrow::cpu::bf16 {
namespace {

/// A strip of a then fits the first cache. A deeper product is summed in layers.
constexpr int64_t kMostDepth = 576;
constexpr int64_t kMostBlockSide = 1024;

/// A strip of a times a strip of b, which gives a square of sums.
struct Square {
  const BFloat16* a;
  const BFloat16* b;
  int64_t rows;
  int64_t depth;
  /// Holds the sums of earlier layers of depth, and gets those that are not finished.
  float* sums;
  bool is_first;
  bool is_last;
};

struct MatrixUnits {
  static constexpr int64_t kLayerDepth = kMostDepth;
  /// A block's part of b, which stays in the second cache.
  static constexpr int64_t kMostPackedNumbers = kMostBlockSide * kMostDepth;
  static constexpr bool kFetchesNextLayer = false;
  static constexpr int64_t kFetchesInAStep = 1;

  static void begin() {
    struct alignas(64) Configuration {
      std::array<uint8_t, 16> palette{1};
      std::array<uint16_t, 16> bytes{64, 64, 64, 64, 64, 64, 64, 64};
      std::array<uint8_t, 16> lines{16, 16, 16, 16, 16, 16, 16, 16};
    };
    static constexpr Configuration kConfiguration;
    asm volatile("ldtilecfg %0" : : "m"(kConfiguration));
  }

  HOTROW_BF16_INLINE static void end() { _tile_release(); }

  /// The compiler does not know that the units' loads and stores touch memory.
  static void order_memory() { std::atomic_signal_fence(std::memory_order_seq_cst); }

  template <class T>
  HOTROW_BF16_INLINE static void multiply(const Square& square, const SquareWriter<T>& writer,
                                          Fetcher& next_a, Fetcher& next_other) {
    const BFloat16* a = square.a;
    const BFloat16* b = square.b;
    float* sums = square.sums;
    constexpr int64_t kHalf = kSquare / 2;
    constexpr int64_t kSumBytes = kSide * sizeof(float);
    order_memory();
    if (square.is_first) {
      _tile_zero(0);
      _tile_zero(1);
      _tile_zero(2);
      _tile_zero(3);
    } else {
      _tile_loadd(0, sums, kSumBytes);
      _tile_loadd(1, sums + kLines, kSumBytes);
      _tile_loadd(2, sums + kHalf, kSumBytes);
      _tile_loadd(3, sums + kHalf + kLines, kSumBytes);
    }
    for (int64_t k = 0; k < square.depth; k += kSide, a += kSquare, b += kSquare) {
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
      next_other.some();
    }
    _tile_stored(0, sums, kSumBytes);
    _tile_stored(1, sums + kLines, kSumBytes);
    _tile_stored(2, sums + kHalf, kSumBytes);
    _tile_stored(3, sums + kHalf + kLines, kSumBytes);
    order_memory();
    for (int64_t i = 0; square.is_last && i < square.rows; ++i)
      writer.write(i, _mm512_load_ps(sums + i * kSide), _mm512_load_ps(sums + i * kSide + kLines));
  }
};

/// Keeps a few rows of the square in vector registers, and adds two depths with each instruction.
struct DotProducts {
  /// A strip of b is read four times, so it shares the first cache with a's.
  static constexpr int64_t kLayerDepth = 256;
  /// These processors' second caches are half as large.
  static constexpr int64_t kMostPackedNumbers = MatrixUnits::kMostPackedNumbers / 2;
  /// The arithmetic is slow enough to leave memory time for that.
  static constexpr bool kFetchesNextLayer = true;
  /// Their 16 sums hide the instruction's latency.
  static constexpr int64_t kRows = 8;
  static constexpr int64_t kFetchesInAStep = kSide / kRows;

  static void begin() {}
  static void end() {}

  template <class T>
  HOTROW_BF16_INLINE static void multiply(const Square& square, const SquareWriter<T>& writer,
                                          Fetcher& next_a, Fetcher& next_other) {
    for (int64_t first = 0; first < square.rows; first += kRows) {
      float* kept = square.sums + first * kSide;
      __m512 sums[2 * kRows];
#pragma GCC unroll 16
      for (int64_t i = 0; i < 2 * kRows; ++i)
        sums[i] = square.is_first ? _mm512_setzero_ps() : _mm512_load_ps(kept + i * kLines);
      for (int64_t i = 0; i < 2 * kRows && !(square.is_first && square.is_last); ++i)
        __builtin_prefetch(kept + kRows * kSide + i * kLines, 1);
      const BFloat16* a = square.a + first * kSide;
      const BFloat16* b = square.b;
      for (int64_t left = square.depth; left > 0; left -= kSide, a += kSquare, b += kSquare) {
        const int64_t depth = std::min(left, kSide);
        for (int64_t k = 0; k < depth; k += 2) add_pair(a + k, b + k * kLines, sums);
        next_a.some();
        next_other.some();
      }
#pragma GCC unroll 8
      for (int64_t i = 0; i < kRows; ++i) {
        if (!square.is_last) {
          store_row(kept + i * kSide, ~0U, sums[2 * i], sums[2 * i + 1]);
        } else if (first + i < square.rows) {
          writer.write(first + i, sums[2 * i], sums[2 * i + 1]);
        }
      }
    }
  }

  HOTROW_BF16_INLINE static void add_pair(const BFloat16* a, const BFloat16* b, __m512* sums) {
    const auto low = reinterpret_cast<__m512bh>(_mm512_load_si512(b));
    const auto high = reinterpret_cast<__m512bh>(_mm512_load_si512(b + kSquare / 2));
#pragma GCC unroll 8
    for (int64_t i = 0; i < kRows; ++i) {
      int32_t bits = 0;
      std::memcpy(&bits, a + i * kSide, sizeof bits);
      const auto pair = reinterpret_cast<__m512bh>(_mm512_set1_epi32(bits));
      sums[2 * i] = _mm512_dpbf16_ps(sums[2 * i], low, pair);
      sums[2 * i + 1] = _mm512_dpbf16_ps(sums[2 * i + 1], high, pair);
    }
  }
};

/// The size of the blocks of c, and of the layers of depth that each is summed in.
struct Blocks {
  int64_t rows;
  int64_t cols;
  int64_t depth;
  bool has_layers;

  template <class Engine>
  Blocks(Engine /*engine*/, const Product& op, int64_t threads)
      : has_layers(op.depth() > kMostDepth) {
    const auto even_parts = [](int64_t size, int64_t parts) {
      return round_up(ceil_div(size, parts), kSide);
    };
    depth = even_parts(op.depth(), has_layers ? ceil_div(op.depth(), Engine::kLayerDepth) : 1);
    int64_t down = has_layers ? ceil_div(op.c.rows, kMostBlockSide) : 1;
    int64_t across =
        ceil_div(op.c.cols, std::min(kMostBlockSide, Engine::kMostPackedNumbers / depth));
    // Threads get equal shares, of blocks as square as can be.
    while (down * across % threads != 0 && down * across < 8 * threads)
      ++(op.c.rows / down >= op.c.cols / across ? down : across);
    rows = even_parts(op.c.rows, down);
    cols = even_parts(op.c.cols, across);
  }

  int64_t sum_floats() const { return has_layers ? rows * cols : kSquare; }
  int64_t scratch_floats() const { return sum_floats() + (kSide + cols) * depth / 2; }
};

template <class Engine, class T>
HOTROW_BF16 void multiply_block(const Product& op, const Blocks& blocks, int64_t first_row,
                                int64_t first_col, float* scratch) {
  const Operand all_a{op.a.row<BFloat16>(0), op.a.stride, op.transpose_a, op.c.rows, op.depth()};
  const Operand all_b{op.b.row<BFloat16>(0), op.b.stride, !op.transpose_b, op.c.cols, op.depth()};
  auto* packed_a = reinterpret_cast<BFloat16*>(scratch + blocks.sum_floats());
  BFloat16* packed_b = packed_a + kSide * blocks.depth;
  const int64_t rows = std::min(blocks.rows, op.c.rows - first_row);

  Engine::begin();
  for (int64_t k = 0; k < op.depth(); k += blocks.depth) {
    const bool is_last = k + blocks.depth >= op.depth();
    const Operand a = all_a.part(first_row, rows, k, blocks.depth);
    const Operand b = all_b.part(first_col, blocks.cols, k, blocks.depth);
    const int64_t steps = a.steps();
    const int64_t calls = Engine::kFetchesInAStep * steps * ceil_div(b.width, kSide);
    pack<true>(b, packed_b);
    for (int64_t row = 0; row < rows; row += kSide) {
      pack<false>(a.part(row, kSide, 0, a.depth), packed_a);
      Fetcher next_a;
      Fetcher next_other;  // Of c in the last layer, and of the next layer's b in the others.
      if (const int64_t next = row + kSide; next < rows) {
        next_a = {a.part(next, kSide, 0, a.depth), calls};
        if (is_last) {
          next_other = {op.c.row<T>(first_row + next) + first_col, std::min(kSide, rows - next),
                        b.width * int64_t{sizeof(T)}, op.c.stride * int64_t{sizeof(T)}, calls};
        }
      }
      if (Engine::kFetchesNextLayer && !is_last) {
        const int64_t next = k + blocks.depth;
        const Operand next_b = all_b.part(first_col, blocks.cols, next, blocks.depth);
        next_other = {next_b.share(row / kSide, ceil_div(rows, kSide)), calls};
        if (row + kSide >= rows) next_a = {all_a.part(first_row, kSide, next, blocks.depth), calls};
      }
      for (int64_t col = 0; col < b.width; col += kSide) {
        float* sums = scratch + (blocks.has_layers ? row * blocks.cols + col * kSide : 0);
        Engine::multiply({packed_a, packed_b + col * steps * kSide, std::min(kSide, rows - row),
                          a.depth, sums, k == 0, is_last},
                         SquareWriter<T>(op, first_row + row, first_col + col), next_a, next_other);
      }
    }
  }
  Engine::end();
}

template <class Engine>
void multiply_in_blocks(const Product& op, Context& context) {
  const Blocks blocks(Engine(), op, context.threads.count());
  const int64_t across = ceil_div(op.c.cols, blocks.cols);
  const int64_t count = ceil_div(op.c.rows, blocks.rows) * across;
  auto* scratch = context.scratch.array<float>(context.threads.count() * blocks.scratch_floats());
  const auto multiply = op.c.type == NumberType::kFloat32 ? multiply_block<Engine, float>
                                                          : multiply_block<Engine, BFloat16>;
  context.threads.share_tasks(count, [&](int64_t block, int thread) {
    multiply(op, blocks, block / across * blocks.rows, block % across * blocks.cols,
             scratch + thread * blocks.scratch_floats());
  });
}

/// Asking oneDNN lets ONEDNN_MAX_CPU_ISA turn instructions off for both.
bool has_instructions(dnnl::cpu_isa set) {
  const auto wanted = static_cast<unsigned>(set);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & wanted) == wanted;
}

bool has_matrix_units() {
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  static const bool has = has_instructions(dnnl::cpu_isa::avx512_core_amx) &&
                          syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  return has;
}

}  // namespace
}  // namespace hotrow::cpu::bf16

namespace hotrow::cpu {

bool has_bf16_instructions() {
  static const bool has = bf16::has_instructions(dnnl::cpu_isa::avx512_core_bf16);
  return has;
}

bool try_bf16_product(const Product& op, Context& context) {
  if (op.a.type != NumberType::kBFloat16 || op.count > 1 || op.flops() == 0 ||
      !has_bf16_instructions())
    return false;
  bf16::has_matrix_units() ? bf16::multiply_in_blocks<bf16::MatrixUnits>(op, context)
                           : bf16::multiply_in_blocks<bf16::DotProducts>(op, context);
  return true;
}

}  // namespace hotrow::cpu

#else

namespace hotrow::cpu {

bool has_bf16_instructions() {
  return false;
}

bool try_bf16_product(const Product& /*op*/, Context& /*context*/) {
  return false;
}

}  // namespace hotrow::cpu

#endif
