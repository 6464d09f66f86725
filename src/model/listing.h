#pragma once

#include "model/dense_pass.h"
#include "model/device_batch.h"
#include "model/layout.h"

namespace hotrow {

/// A graph's values in a device's memory, and the pass over one batch that its primitives list.
class Listing {
 public:
  /// `dense` has the graph's tensors. Without `trains` it has no room for gradients.
  Listing(MemoryPool& pool, const Graph& graph, DenseParameters& dense,
          const BatchCapacity& capacity, bool trains);

  /// `batch` must last until the pass is listed. Without training, `dropout` is empty.
  void begin(const DeviceBatch& batch, const Dropout& dropout);

  const Layout& layout() const { return layout_; }
  DensePass& pass() { return pass_; }
  void add(const Operation& operation) { pass_.add(operation); }

  Matrix value(Value value) const { return padded(value).columns(0, widths_[value.id]); }
  /// A given value with its padding, which makes products faster. Any other as it is.
  Matrix padded(Value value) const { return top_of(values_, value.id); }
  /// It has no data for a value that needs none.
  Matrix gradient(Value value) const { return top_of(gradients_, value.id); }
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
  void add_dropout(Value value, std::optional<int64_t> layer) {
    drop(this->value(value), value.rows, layer);
  }
  /// The same with that value's masks, for its gradient.
  void add_gradient_dropout(Value value, int64_t layer) {
    drop(gradient(value), value.rows, layer);
  }
  /// By which that multiplied the values that it kept.
  float dropout_scale(std::optional<int64_t> layer) const { return layer ? dropout_.scale() : 1; }
  /// Null in a pass that does not train.
  StepState* step_state() const { return const_cast<StepState*>(dropout_.state); }
  const DeviceStack& stack(Rows rows) const { return batch_->stack(rows.group); }
  const DeviceStack::Part& part(Rows rows) const { return stack(rows).part(rows.part); }
  /// In training, room for the scores of some steps against all candidates: as many steps as stay
  /// in the device's cache.
  const Matrix& block(NumberType type) const {
    return type == NumberType::kFloat32 ? float_block_ : block_;
  }

  /// [samples, lookups * dim] of a group, and its gradient.
  Matrix vectors(size_t group) const { return top_of(values_, vectors_[group]); }
  Matrix vector_gradients(size_t group) const { return top_of(gradients_, vectors_[group]); }
  /// The whole matrices that those lie in.
  const std::vector<Matrix>& homes_of_vectors() const { return vector_homes_; }
  const std::vector<Matrix>& homes_of_vector_gradients() const { return gradient_homes_; }

 private:
  Matrix top_of(const std::vector<Matrix>& matrices, int id) const {
    return matrices[id].top(counts_[id]);
  }
  void drop(const Matrix& values, Rows rows, std::optional<int64_t> layer);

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
  std::vector<Rows> rows_;
  std::vector<int64_t> counts_;  ///< Of those rows in the latest batch.
  Matrix block_, float_block_;
  const DeviceBatch* batch_ = nullptr;
  Dropout dropout_;
};

}  // namespace hotrow
