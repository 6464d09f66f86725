#pragma once

#include <memory>

#include "model/layers.h"

namespace hotrow {

/// Combines a sample's vectors, laid side by side in x0, into the top MLP's input.
class Interaction {
 public:
  virtual ~Interaction() = default;

  virtual int64_t output_width() const = 0;
  virtual void forward(DensePass& pass, const Matrix& x0, const Matrix& y) const = 0;
  /// Overwrites x0.gradient, and may change y.gradient. Call it once after each forward().
  virtual void backward(DensePass& pass, const Activation& x0, const Activation& y) const = 0;
};

std::unique_ptr<Interaction> make_interaction(const LayerResources& resources,
                                              const ModelConfig& config);

}  // namespace hotrow
