#pragma once

#include "model/layers.h"

namespace hotrow {

/// Layer or batch normalisation, and the ReLU after it.
class NormLayer {
 public:
  NormLayer(const LayerResources& resources, const std::string& name, int64_t width,
            Normalization kind);

  /// For the layer before to fill.
  Matrix input(int64_t rows) const { return input_.top(rows); }

  void forward(DensePass& pass, const Matrix& y) const;
  /// Replaces y.gradient by the gradient of input(). `scale` is as in BiasGradient.
  void backward(DensePass& pass, const Activation& y, float scale) const;

  // Only batch normalisation has anything to do in these.
  /// Before a pass that does not train.
  void use_running_statistics(Stream& stream) const;
  /// After a step has decided whether to update.
  void update_running_statistics(Stream& stream, int64_t global_samples,
                                 const StepState* state) const;

 private:
  bool is_by_batch() const { return running_mean_ != nullptr; }
  NormInput standardized(int64_t rows) const;
  ColumnStatistics statistics(ColumnStatistics::Action action, int64_t global_samples) const;

  const Parameter* weight_;
  const Parameter* bias_;
  Matrix input_;
  Matrix by_row_;
  const Parameter* running_mean_ = nullptr;
  const Parameter* running_variance_ = nullptr;
  // Each of these has two values for each column.
  float* by_column_ = nullptr;
  double* sums_ = nullptr;
  float* gradient_totals_ = nullptr;
};

}  // namespace hotrow
