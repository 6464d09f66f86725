#pragma once

#include "model/dense_pass.h"
#include "model/layout.h"

namespace hotrow {

/// A graph's values in a device's memory, and the pass over one batch that its primitives list.
class Listing {
 public:
  /// `dense` has the graph's tensors. Without `trains` it has no room for gradients.
  Listing(MemoryPool& pool, const Graph& graph, DenseParameters& dense, int64_t most_samples,
          bool trains);

  /// For a batch whose Graph::given() values are these, padded with zeros up to their strides.
  void begin(std::span<const Matrix> given, int64_t samples, const Dropout& dropout);

  const Layout& layout() const { return layout_; }
  DensePass& pass() { return pass_; }
  void add(const Operation& operation) { pass_.add(operation); }

  Matrix value(Value value) const { return padded(value).columns(0, widths_[value.id]); }
  /// A given value with its padding, which makes products faster. Any other as it is.
  Matrix padded(Value value) const { return values_[value.id].top(samples_); }
  /// It has no data for a value that needs none.
  Matrix gradient(Value value) const { return gradients_[value.id].top(samples_); }
  /// Comes before a write to a gradient. True if that must add to what an earlier one left.
  bool adds_to(Value value) { return std::exchange(has_gradient_[value.id], 1) != 0; }
  /// Gives `input` the gradient of `output` as it is now.
  void pass_gradient(Value output, Value input);

  const Parameter& operator[](Weight weight) const { return dense_.tensors()[weight.id]; }
  const Matrix& constant(int number) const { return dense_.constants()[number]; }
  template <class T>
  T* buffer(int number) const {
    return reinterpret_cast<T*>(buffers_[number]);
  }
  /// It does nothing without a layer, or in a pass that does not train.
  void add_dropout(Value value, std::optional<int64_t> layer);
  /// By which that multiplied the values that it kept.
  float dropout_scale(std::optional<int64_t> layer) const { return layer ? dropout_.scale() : 1; }
  /// Null in a pass that does not train.
  const StepState* step_state() const { return dropout_.state; }

  /// [samples, lookups * dim] of a group, and its gradient.
  Matrix vectors(size_t group) const { return values_[vectors_[group]].top(samples_); }
  Matrix vector_gradients(size_t group) const { return gradients_[vectors_[group]].top(samples_); }
  /// The whole matrices that those lie in.
  const std::vector<Matrix>& homes_of_vectors() const { return vector_homes_; }
  const std::vector<Matrix>& homes_of_vector_gradients() const { return gradient_homes_; }

 private:
  const Graph& graph_;
  DenseParameters& dense_;
  Layout layout_;
  DensePass pass_{dense_};
  /// For each of the graph's values, and then for each group whose lookups are several values.
  std::vector<Matrix> values_, gradients_;
  std::vector<int64_t> widths_;
  std::vector<int> vectors_;
  std::vector<Matrix> vector_homes_, gradient_homes_;
  std::vector<std::byte*> buffers_;
  std::vector<char> has_gradient_;
  int64_t samples_ = 0;
  Dropout dropout_;
};

}  // namespace hotrow
