// The parts of fp32 products that oneDNN is slow at.

#include "backend/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/product_kernels.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hotrow::cpu::HWY_NAMESPACE {

/// out[k] = left . right[k] for each of kRows rows, whose sums do not wait for one another.
template <int kRows>
HWY_INLINE void dot(const float* left, const float* right, int64_t stride, int64_t size,
                    float* out) {
  const AllLanes all;
  const auto lanes = static_cast<int64_t>(hn::Lanes(all));
  auto sum0 = hn::Zero(all), sum1 = sum0, sum2 = sum0, sum3 = sum0;
  const auto each_sum = [&](const auto& use) HWY_ATTR {
    use(sum0, 0);
    if constexpr (kRows == 4) use(sum1, 1), use(sum2, 2), use(sum3, 3);
  };
  int64_t i = 0;
  for (; i + lanes <= size; i += lanes) {
    const auto values = load(all, left + i);
    each_sum([&](auto& sum, int k)
                 HWY_ATTR { sum = hn::MulAdd(values, load(all, right + k * stride + i), sum); });
  }
  each_sum([&](const auto& sum, int k) HWY_ATTR {
    float total = hn::GetLane(hn::SumOfLanes(all, sum));
    for (int64_t j = i; j < size; ++j) total += left[j] * right[k * stride + j];
    out[k] = total;
  });
}

void multiply_by_few_rows(const Product& op, Context& context) {
  const Matrix b = op.b;
  for_each_row(context, op.c.rows, [&](int64_t row) HWY_ATTR {
    const float* a = op.a.row<float>(row);
    float* c = op.c.row<float>(row);
    if (op.transpose_b) {
      int64_t k = 0;
      for (; k + 4 <= b.rows; k += 4) dot<4>(a, b.row<float>(k), b.stride, b.cols, c + k);
      for (; k < b.rows; ++k) dot<1>(a, b.row<float>(k), b.stride, b.cols, c + k);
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
