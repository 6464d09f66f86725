#pragma once

#include <cmath>

#include "base/matrix.h"

// Small functions of one sample's values, which need no kernel of their own.

namespace hotrow {

/// output = function(input), for each sample. Both have one type.
struct MapSamples {
  static constexpr const char* kName = "functions of a sample";
  enum Function : int32_t {
    kScale,  ///< Each value times `factor`.
    kSoftmax,
    /// The second value becomes the logit of the product of the first two values' probabilities.
    kJointLogit,
  };

  Function function = kScale;
  float factor = 1;
  Matrix input;
  Matrix output;

  template <class T>
  HOTROW_PORTABLE void of_sample(int64_t row) const {
    const T* x = input.row<T>(row);
    T* y = output.row<T>(row);
    if (function == kSoftmax) return softmax(x, y);
    for (int64_t i = 0; i < input.cols; ++i) y[i] = from_float<T>(factor * to_float(x[i]));
    if (function != kJointLogit) return;
    const float a = to_float(x[0]), b = to_float(x[1]);
    const float top = fmaxf(fmaxf(-a, -b), -a - b);
    y[1] = from_float<T>(-top - logf(expf(-a - top) + expf(-b - top) + expf(-a - b - top)));
  }

 private:
  template <class T>
  HOTROW_PORTABLE void softmax(const T* x, T* y) const {
    float top = to_float(x[0]);
    for (int64_t i = 1; i < input.cols; ++i) top = fmaxf(top, to_float(x[i]));
    float sum = 0;
    for (int64_t i = 0; i < input.cols; ++i) sum += expf(to_float(x[i]) - top);
    for (int64_t i = 0; i < input.cols; ++i) y[i] = from_float<T>(expf(to_float(x[i]) - top) / sum);
  }
};

/// From the gradient of a MapSamples' output to that of its input. The values have
/// the gradients' type, or are fp32.
struct MapSamplesBackward {
  static constexpr const char* kName = MapSamples::kName;
  MapSamples map;
  Matrix output_gradient;
  Matrix input_gradient;
  bool accumulate = false;

  template <class T>
  HOTROW_PORTABLE void of_sample(int64_t row) const {
    const auto value = [&](const Matrix& values, int64_t i) {
      return values.type == NumberType::kFloat32 ? values.row<float>(row)[i]
                                                 : to_float(values.row<T>(row)[i]);
    };
    const T* from = output_gradient.row<T>(row);
    T* to = input_gradient.row<T>(row);
    float dot = 0;
    for (int64_t i = 0; map.function == MapSamples::kSoftmax && i < map.input.cols; ++i)
      dot += to_float(from[i]) * value(map.output, i);
    for (int64_t i = 0; i < map.input.cols; ++i) {
      float gradient = map.factor * to_float(from[i]);
      if (map.function == MapSamples::kSoftmax) gradient = (gradient - dot) * value(map.output, i);
      if (map.function == MapSamples::kJointLogit && i < 2) {
        const float own = value(map.output, 1) - value(map.input, i);
        const float slope = expf(own) + expf(own - value(map.input, 1 - i));
        gradient = (i == 0 ? gradient : 0) + slope * to_float(from[1]);
      }
      to[i] = from_float<T>(accumulate ? to_float(to[i]) + gradient : gradient);
    }
  }
};

/// An operation whose of_sample<T>(row) does all the work of one row of its target().
HOTROW_PORTABLE const Matrix& target(const MapSamples& op) {
  return op.output;
}
HOTROW_PORTABLE const Matrix& target(const MapSamplesBackward& op) {
  return op.input_gradient;
}
template <class Op>
concept SampleOperation = requires(const Op op) { target(op); };

}  // namespace hotrow
