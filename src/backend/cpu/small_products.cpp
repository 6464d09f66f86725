// fp32 products of matrices that fit one core's cache. oneDNN copies both operands on every call,
// which at this size takes about as long as multiplying them. This reads them where they are.

#include <algorithm>

#include "backend/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/small_products.cpp"
#include <hwy/foreach_target.h>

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

/// Columns from `first` on, as [depth, width] with zeros after the first `cols`.
void pack_columns(const Product& op, int64_t first, int64_t cols, int64_t width, float* packed) {
  const int64_t depth = op.depth();
  if (cols < width) std::fill_n(packed, depth * width, 0.0F);
  if (op.transpose_b)
    return transpose(op.b.row<float>(first), op.b.stride, cols, depth, packed, width);
  for (int64_t k = 0; k < depth; ++k)
    std::copy_n(op.b.row<float>(k) + first, cols, packed + k * width);
}

/// The last columns, which do not fill a vector, by way of `spare` [rows, kLanes].
void multiply_last_columns(Panel panel, int64_t rows, int64_t cols, float* spare) {
  const Panel real = panel;
  std::fill_n(spare, rows * kLanes, 0.0F);
  for (int64_t row = 0; row < rows && real.start != nullptr; ++row)
    std::copy_n(real.start + row * real.start_stride, cols, spare + row * kLanes);
  panel.start = panel.c = spare;
  panel.start_stride = panel.c_stride = kLanes;
  multiply_panel<1>(panel, rows);
  for (int64_t row = 0; row < rows; ++row)
    std::copy_n(spare + row * kLanes, cols, real.c + row * real.c_stride);
}

bool beats_onednn(const Product& op) {
  // With AVX-512, oneDNN's kernels are a tenth faster, which repays its copies much sooner.
  return kLanes < 16 || op.c.rows * op.c.cols * op.depth() <= 1 << 18;
}

void multiply_small(const Product& op, Context& context) {
  const int64_t rows = op.c.rows;
  const int64_t packed_floats = op.depth() * kBlockVectors * kLanes;
  auto* packed = context.scratch.array<float>(packed_floats + rows * kLanes);
  const auto* start = static_cast<const float*>(op.accumulate ? op.c.data : op.bias);
  for (int64_t first = 0, cols = 0; first < op.c.cols; first += cols) {
    const int64_t left = (op.c.cols - first) / kLanes;
    // Two and two are faster than three and one.
    const int64_t vectors = left == 4 ? 2 : std::clamp<int64_t>(left, 1, kBlockVectors);
    cols = std::min(vectors * kLanes, op.c.cols - first);
    const bool packs = op.transpose_b || left == 0;
    if (packs) pack_columns(op, first, cols, vectors * kLanes, packed);
    const Panel panel{.a = op.a.row<float>(0),
                      .a_row_step = op.transpose_a ? 1 : op.a.stride,
                      .a_depth_step = op.transpose_a ? op.a.stride : 1,
                      .b = packs ? packed : op.b.row<float>(0) + first,
                      .b_stride = packs ? vectors * kLanes : op.b.stride,
                      .c = op.c.row<float>(0) + first,
                      .c_stride = op.c.stride,
                      .depth = op.depth(),
                      .start = start == nullptr ? nullptr : start + first,
                      .start_stride = op.accumulate ? op.c.stride : 0,
                      .relu = op.relu};
    if (left == 0) return multiply_last_columns(panel, rows, cols, packed + packed_floats);
    if (vectors == 1) multiply_panel<1>(panel, rows);
    if (vectors == 2) multiply_panel<2>(panel, rows);
    if (vectors == 3) multiply_panel<3>(panel, rows);
  }
}

}  // namespace hotrow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hotrow::cpu {

HWY_EXPORT(beats_onednn);
HWY_EXPORT(multiply_small);

bool try_small_product(const Product& op, Context& context) {
  if (!HWY_DYNAMIC_DISPATCH(beats_onednn)(op)) return false;
  HWY_DYNAMIC_DISPATCH(multiply_small)(op, context);
  return true;
}

}  // namespace hotrow::cpu
#endif
