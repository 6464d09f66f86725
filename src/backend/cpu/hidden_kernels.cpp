// Normalisation and dropout. The arithmetic is the scalar one that every back end shares; the
// compiler vectorises its loops for each of Highway's instruction sets.

#include <algorithm>

#include "backend/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/hidden_kernels.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hotrow::cpu::HWY_NAMESPACE {

/// row[i] = value(i). The columns are 32-bit, like the lanes, which keeps whole vectors busy.
template <class T, class Value>
HWY_INLINE void fill_row(T* row, int32_t cols, const Value value) {
#pragma omp simd
  for (int32_t i = 0; i < cols; ++i) set_number(row + i, from_float<T>(value(i)));
}

template <class Value>
HWY_INLINE float row_mean(int32_t cols, const Value value) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int32_t i = 0; i < cols; ++i) sum += value(i);
  return sum / static_cast<float>(cols);
}

void dropout(const Dropout& op, Context& context) {
  with_type(op.values.type, [&]<class T>(T) {
    for_each_row(context, op.values.rows, [&](int64_t row) HWY_ATTR {
      T* values = op.values.row<T>(row);
      fill_row(values, op.values.cols, [values, mask = op.mask_of(row)](int32_t i) HWY_ATTR {
        return mask(to_float(values[i]), i);
      });
    });
  });
}

void sum_values_and_squares(const SumColumns& op, Context& context) {
  constexpr int64_t kCols = 64;
  const Matrix values = op.values;
  with_type(values.type, [&]<class T>(T) {
    context.threads.split(values.cols, kCols, [&](int64_t begin, int64_t end) HWY_ATTR {
      double sums[kCols] = {};
      double squares[kCols] = {};
      for (int64_t row = 0; row < values.rows; ++row) {
        const T* from = values.row<T>(row) + begin;
#pragma omp simd
        for (int64_t i = 0; i < end - begin; ++i) {
          const double value = to_float(from[i]);
          sums[i] += value;
          squares[i] += value * value;
        }
      }
      std::copy_n(sums, end - begin, op.sums + begin);
      std::copy_n(squares, end - begin, op.sums + values.cols + begin);
    });
  });
}

template <class T>
void normalize_row(const Normalize& op, int64_t row) {
  const T* values = op.input.values.row<T>(row);
  T* output = op.output.row<T>(row);
  const int64_t cols = op.output.cols;
  if (op.input.by_column != nullptr) {
    return fill_row(output, cols, [=](int32_t i) HWY_ATTR {
      return op.output_for(op.input.of_column(i)(to_float(values[i])), i);
    });
  }
  const float mean = row_mean(cols, [=](int32_t i) HWY_ATTR { return to_float(values[i]); });
  const float variance = row_mean(cols, [=](int32_t i) HWY_ATTR {
    const float deviation = to_float(values[i]) - mean;
    return deviation * deviation;
  });
  const Standardizer standardize = op.input.of_row(row) = Standardizer::of(mean, variance);
  fill_row(output, cols,
           [=](int32_t i) HWY_ATTR { return op.output_for(standardize(to_float(values[i])), i); });
}

void normalize(const Normalize& op, Context& context) {
  with_type(op.output.type, [&]<class T>(T) {
    for_each_row(context, op.output.rows, [&](int64_t row) HWY_ATTR { normalize_row<T>(op, row); });
  });
}

void norm_weight_gradient(const NormWeightGradient& op, Context& context) {
  const NormInput& input = op.input;
  with_type(op.gradient.type, [&]<class T>(T) {
    sum_columns(context, op.gradient, op.weight_gradient, [&](int64_t row, float* sums) HWY_ATTR {
      const T* values = input.values.row<T>(row);
      const T* gradient = op.gradient.row<T>(row);
      const auto add = [=](const auto& standardizer_of) HWY_ATTR {
        fill_row(sums, input.values.cols, [=](int32_t i) HWY_ATTR {
          return sums[i] + to_float(gradient[i]) * standardizer_of(i)(to_float(values[i]));
        });
      };
      if (input.by_column != nullptr) return add([=](int32_t i) { return input.of_column(i); });
      add([own = input.of_row(row)](int32_t /*i*/) { return own; });
    });
  });
}

template <class T>
void norm_backward_row(const NormBackward& op, int64_t row) {
  const T* values = op.input.values.row<T>(row);
  T* gradient = op.gradient.row<T>(row);
  const int64_t cols = op.gradient.cols;
  if (op.input.by_column != nullptr) {
    return fill_row(gradient, cols, [=](int32_t i) HWY_ATTR {
      return op.by_column(to_float(values[i]), to_float(gradient[i]), i);
    });
  }
  const Standardizer standardize = op.input.of_row(row);
  const auto weighted = [gradient, weight = op.weight](int32_t i)
                            HWY_ATTR { return weight[i] * to_float(gradient[i]); };
  const float mean_gradient = row_mean(cols, weighted);
  const float mean_product = row_mean(
      cols, [=](int32_t i) HWY_ATTR { return weighted(i) * standardize(to_float(values[i])); });
  fill_row(gradient, cols, [=](int32_t i) HWY_ATTR {
    return standardize.backward(to_float(values[i]), weighted(i), mean_gradient, mean_product);
  });
}

void norm_backward(const NormBackward& op, Context& context) {
  with_type(op.gradient.type, [&]<class T>(T) {
    for_each_row(context, op.gradient.rows,
                 [&](int64_t row) HWY_ATTR { norm_backward_row<T>(op, row); });
  });
}

}  // namespace hotrow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hotrow::cpu {

HWY_EXPORT(dropout);
HWY_EXPORT(sum_values_and_squares);
HWY_EXPORT(normalize);
HWY_EXPORT(norm_weight_gradient);
HWY_EXPORT(norm_backward);

void run(const Dropout& op, Context& context) {
  HWY_DYNAMIC_DISPATCH(dropout)(op, context);
}

void run(const SumColumns& op, Context& context) {
  HWY_DYNAMIC_DISPATCH(sum_values_and_squares)(op, context);
}

void run(const Normalize& op, Context& context) {
  HWY_DYNAMIC_DISPATCH(normalize)(op, context);
}

void run(const NormWeightGradient& op, Context& context) {
  HWY_DYNAMIC_DISPATCH(norm_weight_gradient)(op, context);
}

void run(const NormBackward& op, Context& context) {
  HWY_DYNAMIC_DISPATCH(norm_backward)(op, context);
}

}  // namespace hotrow::cpu
#endif
