// The parts of fp32 products that oneDNN is slow at.

#include "backend/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/product_kernels.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hotrow::cpu::HWY_NAMESPACE {

HWY_INLINE float dot(const float* left, const float* right, int64_t size) {
  const AllLanes all;
  const auto lanes = static_cast<int64_t>(hn::Lanes(all));
  auto sums = hn::Zero(all);
  int64_t i = 0;
  for (; i + lanes <= size; i += lanes)
    sums = hn::MulAdd(load(all, left + i), load(all, right + i), sums);
  float sum = hn::GetLane(hn::SumOfLanes(all, sums));
  for (; i < size; ++i) sum += left[i] * right[i];
  return sum;
}

void multiply_by_few_rows(const Product& op, Context& context) {
  const Matrix b = op.b;
  for_each_row(context, op.c.rows, [&](int64_t row) HWY_ATTR {
    const float* a = op.a.row<float>(row);
    float* c = op.c.row<float>(row);
    if (op.transpose_b) {
      for (int64_t k = 0; k < b.rows; ++k) c[k] = dot(a, b.row<float>(k), b.cols);
      return;
    }
    const auto term = [=](int64_t k) { return Term<float>{b.row<float>(k), a[k], a}; };
    sum_rows(0, b.rows, term, b.cols, c);
  });
}

void finish_product(const Product& op, Context& context) {
  const auto* bias = static_cast<const float*>(op.bias);
  const bool relu = op.relu;
  for_each_row(context, op.c.rows, [&](int64_t row) HWY_ATTR {
    float* c = op.c.row<float>(row);
    for_lanes(0, op.c.cols, [=](auto d, int64_t i) HWY_ATTR {
      auto values = load(d, c + i);
      if (bias != nullptr) values = hn::Add(values, load(d, bias + i));
      store(relu ? hn::IfThenZeroElse(hn::Lt(values, hn::Zero(d)), values) : values, d, c + i);
    });
  });
}

}  // namespace hotrow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hotrow::cpu {

HWY_EXPORT(multiply_by_few_rows);
HWY_EXPORT(finish_product);

void run_thin_product(const Product& op, Context& context) {
  HWY_DYNAMIC_DISPATCH(multiply_by_few_rows)(op, context);
}

void add_bias_and_relu(const Product& op, Context& context) {
  if (op.bias != nullptr || op.relu) HWY_DYNAMIC_DISPATCH(finish_product)(op, context);
}

}  // namespace hotrow::cpu
#endif
