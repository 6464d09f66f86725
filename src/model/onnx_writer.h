#pragma once

#include "base/onnx_graph.h"
#include "model/graph.h"

namespace hotrow {

/// A graph's values and weights in an ONNX model, for its primitives to add their nodes.
class OnnxWriter {
 public:
  using TensorBytes =
      std::function<std::span<const std::byte>(const std::string& name, int64_t values)>;

  /// `bytes_of` gives a saved tensor. Its bytes must last until `model` is written.
  OnnxWriter(OnnxGraph& onnx_model, const Graph& graph, TensorBytes bytes_of)
      : model(onnx_model),
        graph_(graph),
        bytes_of_(std::move(bytes_of)),
        values_(graph.values().size()),
        tensors_(graph.tensors().size()) {}

  /// Each value that the output needs, and that no primitive makes or ought to make, needs this.
  /// One of no width may go without.
  void set(Value value, std::string name) { values_[value.id] = std::move(name); }
  /// Steps are padded to one length here. `mask` is [batch, length]: 1 for a step, 0 for padding.
  void set_mask(Rows steps, std::string mask) { masks_[steps] = std::move(mask); }
  /// Adds the primitives that the output needs, and returns it.
  std::string write() { return (*this)[graph_.output()]; }

  /// [batch, width], or of steps [batch * length, width].
  const std::string& operator[](Value value);
  const std::string& mask(Rows steps) const { return masks_.at(steps); }
  /// A value of steps as [batch, length, width].
  std::string sequences(Value steps);
  /// And back.
  std::string steps(const std::string& sequences, int64_t width) {
    return model.op("Reshape", {sequences, model.integers({-1, width})});
  }
  std::string unsqueeze(const std::string& value, int64_t axis) {
    return model.op("Unsqueeze", {value, model.integers({axis})});
  }
  const std::string& operator[](Weight weight);
  std::string constant(int number) {
    const Graph::Constant& matrix = graph_.constants()[number];
    return model.constant(matrix.values, {matrix.rows, matrix.cols});
  }
  /// Each sample as a matrix.
  std::string matrices(Value value, int64_t rows) {
    return model.op("Reshape", {(*this)[value], model.integers({0, rows, value.width / rows})});
  }

  OnnxGraph& model;

 private:
  const Graph& graph_;
  TensorBytes bytes_of_;
  std::vector<std::string> values_, tensors_;
  std::map<Rows, std::string> masks_;
};

}  // namespace hotrow
