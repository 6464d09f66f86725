#pragma once

#include "backend/teams.h"

namespace hotrow {

/// output = function(a), row by row. With `gradient`, output is the gradient of a instead, from
/// that of the function's result. All have one shape. `a` has the type of `gradient`, or without
/// one that of `output`; it may also be fp32 for the first three functions.
struct MapRows {
  static constexpr const char* kName = "functions of a row";
  enum Function : int32_t {
    kScale,  ///< Each value times `factor`.
    kSoftmax,
    /// The second value becomes the logit of the product of the first two values' probabilities.
    kJointLogit,
    kSilu,
    kStandardize,  ///< To mean 0 and variance 1: layer normalisation with no weights.
    kUnitLength,
  };
  /// Is added to a variance, and is the least length.
  static constexpr float kEpsilon = 1e-6F;

  Function function = kScale;
  float factor = 1;
  Matrix a;
  Matrix output;
  Matrix gradient;
  bool accumulate = false;

  HOTROW_PORTABLE int64_t teams() const { return output.rows; }
  NumberType type() const { return output.type; }

  template <class T, class Team>
  HOTROW_PORTABLE void run(int64_t row, const Team& team) const {
    const T* upstream = gradient.data == nullptr ? nullptr : gradient.row<T>(row);
    T* to = output.row<T>(row);
    if (a.type == NumberType::kFloat32 && function <= kJointLogit)
      return of_logits(team, a.row<float>(row), upstream, to);
    const T* x = a.row<T>(row);
    if (function <= kJointLogit) return of_logits(team, x, upstream, to);
    if (function != kSilu) return normalize(team, x, upstream, to);
    if (upstream == nullptr)
      return write(team, to, [=](int32_t i) { return silu(to_float(x[i])); });
    write(team, to, [=](int32_t i) { return to_float(upstream[i]) * silu_slope(to_float(x[i])); });
  }

 private:
  template <class T, class Team, class Value>
  HOTROW_PORTABLE void write(const Team& team, T* to, const Value& value) const {
    write_row(team, to, output.cols, accumulate, value);
  }

  template <class X, class T, class Team>
  HOTROW_PORTABLE void of_logits(const Team& team, const X* x, const T* upstream, T* to) const {
    if (function == kSoftmax) return softmax(team, x, upstream, to);
    const float by = factor;
    if (function == kScale && upstream == nullptr)
      return write(team, to, [=](int32_t i) { return by * to_float(x[i]); });
    if (function == kScale)
      return write(team, to, [=](int32_t i) { return by * to_float(upstream[i]); });
    const float first = to_float(x[0]), second = to_float(x[1]), both = first + second;
    const float top = fmaxf(fmaxf(-first, -second), -both);
    const float joint = -top - logf(expf(-first - top) + expf(-second - top) + expf(-both - top));
    if (upstream == nullptr)
      return write(team, to, [=](int32_t i) { return i == 1 ? joint : to_float(x[i]); });
    const float by_first = (expf(joint - first) + expf(joint - both)) * to_float(upstream[1]);
    const float by_second = (expf(joint - second) + expf(joint - both)) * to_float(upstream[1]);
    write(team, to, [=](int32_t i) {
      return i == 1 ? by_second : to_float(upstream[i]) + (i == 0 ? by_first : 0);
    });
  }

  template <class X, class T, class Team>
  HOTROW_PORTABLE void softmax(const Team& team, const X* x, const T* upstream, T* to) const {
    const float top = team.most(a.cols, [=](int32_t i) { return to_float(x[i]); });
    const auto weight = [=](int32_t i) { return quick_exp(to_float(x[i]) - top); };
    const float scale = 1 / team.sum(a.cols, weight);
    if (upstream == nullptr) return write(team, to, [=](int32_t i) { return weight(i) * scale; });
    const float mean =
        scale * team.sum(a.cols, [=](int32_t i) { return weight(i) * to_float(upstream[i]); });
    write(team, to, [=](int32_t i) { return weight(i) * scale * (to_float(upstream[i]) - mean); });
  }

  template <class T, class Team>
  HOTROW_PORTABLE void normalize(const Team& team, const T* x, const T* upstream, T* to) const {
    const bool centers = function == kStandardize;
    const float share = centers ? 1 / static_cast<float>(a.cols) : 1;
    const float mean =
        centers ? share * team.sum(a.cols, [=](int32_t i) { return to_float(x[i]); }) : 0;
    const auto deviation = [=](int32_t i) { return to_float(x[i]) - mean; };
    const float squares = team.sum(a.cols, [=](int32_t i) { return deviation(i) * deviation(i); });
    const float size = sqrtf(share * squares + (centers ? kEpsilon : 0));
    const float scale = 1 / (size < kEpsilon ? kEpsilon : size);
    if (upstream == nullptr)
      return write(team, to, [=](int32_t i) { return deviation(i) * scale; });
    const float shift =
        centers ? share * team.sum(a.cols, [=](int32_t i) { return to_float(upstream[i]); }) : 0;
    const float along = share * scale * scale * team.sum(a.cols, [=](int32_t i) {
      return to_float(upstream[i]) * deviation(i);
    });
    write(team, to, [=](int32_t i) {
      return scale * (to_float(upstream[i]) - shift - deviation(i) * along);
    });
  }
};

/// output = a * b, or output += a * b, element by element.
struct MultiplyRows {
  static constexpr const char* kName = MapRows::kName;
  Matrix a;
  Matrix b;
  Matrix output;
  bool accumulate = false;

  HOTROW_PORTABLE int64_t teams() const { return output.rows; }
  NumberType type() const { return output.type; }

  template <class T, class Team>
  HOTROW_PORTABLE void run(int64_t row, const Team& team) const {
    const T* x = a.row<T>(row);
    const T* y = b.row<T>(row);
    write_row(team, output.row<T>(row), output.cols, accumulate,
              [=](int32_t i) { return to_float(x[i]) * to_float(y[i]); });
  }
};

}  // namespace hotrow
