#pragma once

#include <string>
#include <vector>

#include "model/config.h"
#include "model/dense_pass.h"

// Layers compute nothing: they append their operations to a pass. They get their inputs and outputs
// as views, so that one can write straight into part of the next one's input. A batch is as many
// rows as those views have.

namespace hotrow {

/// Where layers get their weights and their activations.
struct LayerResources {
  MemoryPool& pool;
  DenseParameters& parameters;
  NumberType type;
  int64_t samples;

  Matrix activations(int64_t width) const {
    return pool.matrix(&MemoryPlan::activations, type, samples, width);
  }
};

/// A matrix with the gradient of the loss by it.
struct Activation {
  Matrix value;
  Matrix gradient;  ///< No data where none is needed.

  static Activation make(const LayerResources& resources, int64_t width) {
    return {resources.activations(width), resources.activations(width)};
  }
  Activation top(int64_t rows) const { return {value.top(rows), gradient.top(rows)}; }
  Activation columns(int64_t first, int64_t count) const {
    return {value.columns(first, count), gradient.columns(first, count)};
  }
};

/// y = x W^T + b, then perhaps a ReLU. An x that needs no gradient may be padded with zeros up to
/// W's stride, since the gaps between W's rows hold zeros too.
class Linear {
 public:
  /// Declares the weights, with PyTorch's initial values.
  static Linear make(DenseParameters& parameters, const std::string& name, int64_t inputs,
                     int64_t outputs, bool relu, bool has_bias = true);
  Linear(const Parameter& weight, const Parameter* bias, bool relu)
      : weight_(&weight), bias_(bias), relu_(relu) {}

  void forward(DensePass& pass, const Matrix& x, const Matrix& y) const;
  /// Changes y.gradient. With `accumulate`, adds to x.gradient. `scale` is as in BiasGradient.
  void backward(DensePass& pass, const Activation& x, const Activation& y, bool accumulate,
                float scale = 1) const;
  /// backward() for a caller whose own pass over y's gradient has done the ReLU and the bias.
  void backward_products(DensePass& pass, const Activation& x, const Matrix& y_gradient,
                         bool accumulate) const;

  float* bias_gradient() const { return bias_->gradient.row<float>(0); }

 private:
  const Parameter* weight_;
  const Parameter* bias_;  ///< May be null.
  bool relu_;
};

/// Linear layers with a ReLU after each.
class Mlp {
 public:
  Mlp(const LayerResources& resources, const std::string& name, int64_t inputs,
      const LayerSizes& sizes);

  void forward(DensePass& pass, const Matrix& x, const Matrix& y) const;
  void backward(DensePass& pass, const Activation& x, const Activation& y,
                bool accumulate = false) const;

 private:
  std::vector<Linear> layers_;
  std::vector<Activation> hidden_;
};

}  // namespace hotrow
