// The inner loops of hotrow's own fp32 products. Highway compiles this once for each instruction
// set.

#if defined(HOTROW_PANELS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HOTROW_PANELS_INL_H
#undef HOTROW_PANELS_INL_H
#else
#define HOTROW_PANELS_INL_H
#endif

#include <algorithm>

#include "backend/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hotrow::cpu::HWY_NAMESPACE {

constexpr int64_t kLanes = hn::MaxLanes(AllLanes());
/// A block's sums take three quarters of the vector registers.
constexpr int kBlockRows = kLanes >= 16 ? 8 : 4;
constexpr int kBlockVectors = 3;

/// A few columns of a product: c = a b.
struct Panel {
  const float* a;
  int64_t a_row_step;
  int64_t a_depth_step;
  const float* b;
  int64_t b_stride;
  float* c;
  int64_t c_stride;
  int64_t depth;
  /// What sums start from: c itself, or with a stride of 0 the bias. Null for zeros.
  const float* start;
  int64_t start_stride;
  bool relu;
};

template <int kRows, int kVectors>
HWY_INLINE void multiply_block(const Panel& panel, int64_t row) {
  const AllLanes d;
  hn::Vec<AllLanes> sums[kRows * kVectors];
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) sums[i] = hn::Zero(d);

  const float* a = panel.a + row * panel.a_row_step;
  const float* b = panel.b;
  float* c = panel.c + row * panel.c_stride;
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i)
    __builtin_prefetch(c + i / kVectors * panel.c_stride + i % kVectors * kLanes, 1);
  for (int64_t k = panel.depth; k > 0; --k, a += panel.a_depth_step, b += panel.b_stride) {
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i) {
      sums[i] = hn::MulAdd(hn::Set(d, a[i / kVectors * panel.a_row_step]),
                           load(d, b + i % kVectors * kLanes), sums[i]);
    }
  }

  if (panel.start != nullptr) {
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i) {
      const float* start = panel.start + (row + i / kVectors) * panel.start_stride;
      sums[i] = hn::Add(sums[i], load(d, start + i % kVectors * kLanes));
    }
  }
  if (panel.relu) {
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i)
      sums[i] = hn::IfThenZeroElse(hn::Lt(sums[i], hn::Zero(d)), sums[i]);
  }
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i)
    store(sums[i], d, c + i / kVectors * panel.c_stride + i % kVectors * kLanes);
}

template <int kVectors>
HWY_NOINLINE void multiply_panel(const Panel panel, int64_t rows) {
  int64_t row = 0;
  for (; row + kBlockRows <= rows; row += kBlockRows)
    multiply_block<kBlockRows, kVectors>(panel, row);
  for (; row < rows; ++row) multiply_block<1, kVectors>(panel, row);
}

/// How many of the vectors that are `left` the next panel takes.
HWY_INLINE int64_t vectors_in_panel(int64_t left) {
  // Two and two are faster than three and one.
  return left == 4 ? 2 : std::clamp<int64_t>(left, 1, kBlockVectors);
}

HWY_INLINE void multiply_panel(const Panel& panel, int64_t rows, int64_t vectors) {
  if (vectors == 1) multiply_panel<1>(panel, rows);
  if (vectors == 2) multiply_panel<2>(panel, rows);
  if (vectors == 3) multiply_panel<3>(panel, rows);
}

/// to[col][row] = from[row][col], for `rows` rows.
HWY_INLINE void transpose(const float* from, int64_t from_stride, int64_t rows, int64_t cols,
                          float* to, int64_t to_stride) {
  const auto one_by_one = [=](int64_t row, int64_t first_col) {
    for (int64_t col = first_col; col < cols; ++col)
      to[col * to_stride + row] = from[row * from_stride + col];
  };
  int64_t row = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::Full128<float> four;
  for (; row + 4 <= rows; row += 4) {
    for (int64_t col = 0; col + 4 <= cols; col += 4) {
      const auto line = [&](int i)
                            HWY_ATTR { return load(four, from + (row + i) * from_stride + col); };
      const auto low02 = hn::InterleaveLower(four, line(0), line(2));
      const auto low13 = hn::InterleaveLower(four, line(1), line(3));
      const auto high02 = hn::InterleaveUpper(four, line(0), line(2));
      const auto high13 = hn::InterleaveUpper(four, line(1), line(3));
      float* out = to + col * to_stride + row;
      store(hn::InterleaveLower(four, low02, low13), four, out);
      store(hn::InterleaveUpper(four, low02, low13), four, out + to_stride);
      store(hn::InterleaveLower(four, high02, high13), four, out + 2 * to_stride);
      store(hn::InterleaveUpper(four, high02, high13), four, out + 3 * to_stride);
    }
    for (int i = 0; i < 4; ++i) one_by_one(row + i, cols / 4 * 4);
  }
#endif
  for (; row < rows; ++row) one_by_one(row, 0);
}

}  // namespace hotrow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
