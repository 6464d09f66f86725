#pragma once

#include <vector>

#include "model/norm_layer.h"

namespace hotrow {

/// The top MLP without its head. Each layer computes dropout(relu(norm(linear(x)))).
class HiddenLayers {
 public:
  HiddenLayers(const LayerResources& resources, const ModelConfig& config, int64_t inputs);

  int64_t output_width() const { return output_width_; }

  /// `dropout` lacks only its values and its layer. Its rate is 0 in a pass that does not train.
  void forward(DensePass& pass, const Matrix& x, const Matrix& y, Dropout dropout) const;
  /// Changes y.gradient. With `accumulate`, adds to x.gradient.
  void backward(DensePass& pass, const Activation& x, const Activation& y, const Dropout& dropout,
                bool accumulate) const;

  /// One for each layer, or none.
  const std::vector<NormLayer>& norms() const { return norms_; }

 private:
  int64_t output_width_;
  std::vector<Linear> linears_;
  std::vector<NormLayer> norms_;
  std::vector<Activation> between_;
};

}  // namespace hotrow
