// The element-wise work between products. Each operation reads and writes its matrices once.

#include <algorithm>

#include "backend/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/dense_kernels.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hotrow::cpu::HWY_NAMESPACE {

template <class From, class To>
void copy_typed(const CopyMatrix& op, Context& context) {
  for_each_row(context, op.to.rows, [&](int64_t row) HWY_ATTR {
    const auto* from = op.from.row<From>(row);
    auto* to = op.to.row<To>(row);
    const bool accumulate = op.accumulate;
    for_lanes(0, op.to.cols, [=](auto d, int64_t i) HWY_ATTR {
      const auto values = load(d, from + i);
      store(accumulate ? hn::Add(values, load(d, to + i)) : values, d, to + i);
    });
  });
}

void copy_matrix(const CopyMatrix& op, Context& context) {
  with_type(op.from.type, [&]<class From>(From) {
    with_type(op.to.type, [&]<class To>(To) { copy_typed<From, To>(op, context); });
  });
}

void bias_gradient(const BiasGradient& op, Context& context) {
  with_type(op.gradient.type, [&]<class T>(T) {
    sum_columns(context, op.gradient, op.bias_gradient, [&](int64_t row, float* sums) HWY_ATTR {
      const T* output = op.output.data != nullptr ? op.output.row<T>(row) : nullptr;
      T* gradient = op.gradient.row<T>(row);
      const float scale = op.scale;
      for_lanes(0, op.gradient.cols, [=](auto d, int64_t i) HWY_ATTR {
        auto values = load(d, gradient + i);
        if (output != nullptr) {
          values = hn::IfThenElseZero(hn::Gt(load(d, output + i), hn::Zero(d)),
                                      hn::Mul(values, hn::Set(d, scale)));
          store_activations(values, d, gradient + i);
        }
        store(hn::Add(load(d, sums + i), values), d, sums + i);
      });
    });
  });
}

void cross_forward(const CrossForward& op, Context& context) {
  with_type(op.next.type, [&]<class T>(T) {
    for_each_row(context, op.next.rows, [&](int64_t row) HWY_ATTR {
      const T* x0 = op.x0.row<T>(row);
      const T* mixed = op.mixed.row<T>(row);
      const T* x = op.x.row<T>(row);
      T* next = op.next.row<T>(row);
      for_lanes(0, op.next.cols, [=](auto d, int64_t i) HWY_ATTR {
        store_activations(hn::MulAdd(load(d, x0 + i), load(d, mixed + i), load(d, x + i)), d,
                          next + i);
      });
    });
  });
}

void cross_backward(const CrossBackward& op, Context& context) {
  with_type(op.gradient.type, [&]<class T>(T) {
    sum_columns(context, op.gradient, op.bias_gradient, [&](int64_t row, float* sums) HWY_ATTR {
      const T* gradient = op.gradient.row<T>(row);
      const T* x0 = op.x0.row<T>(row);
      T* mixed = op.mixed.row<T>(row);
      T* x0_gradient = op.x0_gradient.row<T>(row);
      const bool overwrite = op.overwrite;
      const bool x_is_x0 = op.x_is_x0;
      // Its first writer finds x0_gradient in no cache.
      const T* upcoming = op.x0_gradient.row<T>(std::min(row + 2, op.gradient.rows - 1));
      for_lanes(0, op.gradient.cols, [=](auto d, int64_t i) HWY_ATTR {
        __builtin_prefetch(upcoming + i);
        const auto upstream = load(d, gradient + i);
        auto so_far = overwrite ? hn::Zero(d) : load(d, x0_gradient + i);
        if (x_is_x0) so_far = hn::Add(so_far, upstream);
        const auto mixed_gradient = hn::Mul(upstream, load(d, x0 + i));
        store_activations(hn::MulAdd(upstream, load(d, mixed + i), so_far), d, x0_gradient + i);
        store_activations(mixed_gradient, d, mixed + i);
        store(hn::Add(load(d, sums + i), mixed_gradient), d, sums + i);
      });
    });
  });
}

void route_vectors(const RouteVectors& op, Context& context) {
  with_type(op.vectors.type, [&]<class T>(T) {
    for_each_row(context, op.vectors.rows, [&](int64_t sample) HWY_ATTR {
      for (int64_t table = 0; table * op.dim < op.vectors.cols; ++table) {
        T* vector = op.vectors.row<T>(sample) + table * op.dim;
        const float weight = op.weight(table, sample);
        const auto term = [&](int64_t k) {
          const T* from = op.backward ? vector : op.source<T>(k, sample);
          return Term<T>{from, weight, from};
        };
        if (!op.backward) sum_rows(op.starts[table], op.starts[table + 1], term, op.dim, vector);
        for (uint32_t k = op.starts[table]; op.backward && k < op.starts[table + 1]; ++k)
          sum_rows(k, k + 1, term, op.dim, op.source<T>(k, sample));
      }
    });
  });
}

const char* target_name() {
  return HWY_TARGET == HWY_AVX3 ? "AVX-512" : hwy::TargetName(HWY_TARGET);
}

}  // namespace hotrow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hotrow::cpu {

HWY_EXPORT(copy_matrix);
HWY_EXPORT(bias_gradient);
HWY_EXPORT(cross_forward);
HWY_EXPORT(cross_backward);

void run(const CopyMatrix& op, Context& context) {
  HWY_DYNAMIC_DISPATCH(copy_matrix)(op, context);
}

void run(const BiasGradient& op, Context& context) {
  HWY_DYNAMIC_DISPATCH(bias_gradient)(op, context);
}

void run(const CrossForward& op, Context& context) {
  HWY_DYNAMIC_DISPATCH(cross_forward)(op, context);
}

void run(const CrossBackward& op, Context& context) {
  HWY_DYNAMIC_DISPATCH(cross_backward)(op, context);
}

HWY_EXPORT(route_vectors);

void run(const RouteVectors& op, Context& context) {
  HWY_DYNAMIC_DISPATCH(route_vectors)(op, context);
}

HWY_EXPORT(target_name);

const char* vector_instructions() {
  return HWY_DYNAMIC_DISPATCH(target_name)();
}

}  // namespace hotrow::cpu
#endif
