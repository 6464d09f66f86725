// fp32 products of matrices that fit one core's cache. oneDNN copies both operands on every call,
// which at this size takes about as long as multiplying them. This reads them where they are.

#include <algorithm>

#include "backend/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/small_products.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/panels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hotrow::cpu::HWY_NAMESPACE {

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
    const int64_t vectors = vectors_in_panel(left);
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
    multiply_panel(panel, rows, vectors);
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
