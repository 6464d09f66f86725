#include "model/layers.h"

#include <fmt/format.h>

#include <cmath>

namespace hotrow {

Linear Linear::make(DenseParameters& parameters, const std::string& name, int64_t inputs,
                    int64_t outputs, bool relu, bool has_bias) {
  const Initializer uniform{Initializer::kUniform, 1 / std::sqrt(static_cast<double>(inputs))};
  const Parameter& weight = parameters.declare(name + ".weight", {outputs, inputs}, uniform);
  return {weight, has_bias ? &parameters.declare(name + ".bias", {outputs}, uniform) : nullptr,
          relu};
}

void Linear::forward(DensePass& pass, const Matrix& x, const Matrix& y) const {
  Product product{.a = x, .c = y, .transpose_b = true, .relu = relu_};
  if (bias_ != nullptr) {
    product.bias = y.type == NumberType::kFloat32 ? bias_->master.data : bias_->rounded.data;
  }
  pass.add_reading(*weight_, product);
}

void Linear::backward(DensePass& pass, const Activation& x, const Activation& y, bool accumulate,
                      float scale) const {
  if (bias_ != nullptr) {
    pass.add(BiasGradient{relu_ ? y.value : Matrix{}, y.gradient, bias_gradient(), scale});
  }
  backward_products(pass, x, y.gradient, accumulate);
}

void Linear::backward_products(DensePass& pass, const Activation& x, const Matrix& y_gradient,
                               bool accumulate) const {
  pass.add_gradient(*weight_, {.a = y_gradient, .b = x.value, .transpose_a = true});
  if (x.gradient.data == nullptr) return;
  pass.add_reading(*weight_, {.a = y_gradient, .c = x.gradient, .accumulate = accumulate});
}

Mlp::Mlp(const LayerResources& resources, const std::string& name, int64_t inputs,
         const LayerSizes& sizes) {
  for (size_t k = 0; k < sizes.size(); ++k) {
    layers_.push_back(Linear::make(resources.parameters, fmt::format("{}._mlp.{}._linear", name, k),
                                   k == 0 ? inputs : sizes[k - 1], sizes[k], true));
    if (k + 1 < sizes.size()) hidden_.push_back(Activation::make(resources, sizes[k]));
  }
}

void Mlp::forward(DensePass& pass, const Matrix& x, const Matrix& y) const {
  for (size_t k = 0; k < layers_.size(); ++k) {
    layers_[k].forward(pass, k == 0 ? x : hidden_[k - 1].value.top(x.rows),
                       k == hidden_.size() ? y : hidden_[k].value.top(x.rows));
  }
}

void Mlp::backward(DensePass& pass, const Activation& x, const Activation& y,
                   bool accumulate) const {
  const int64_t rows = x.value.rows;
  for (size_t k = layers_.size(); k-- > 0;) {
    layers_[k].backward(pass, k == 0 ? x : hidden_[k - 1].top(rows),
                        k == hidden_.size() ? y : hidden_[k].top(rows), accumulate && k == 0);
  }
}

}  // namespace hotrow
