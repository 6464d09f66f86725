#pragma once

#include "base/onnx_graph.h"
#include "model/graph.h"

namespace hotrow {

/// A graph's values and weights in an ONNX model, for its primitives to add their nodes.
class OnnxWriter {
 public:
  using TensorBytes =
      absl::FunctionRef<std::span<const std::byte>(const std::string& name, int64_t values)>;

  /// `bytes_of` gives a saved tensor. Its bytes must last until `model` is written.
  OnnxWriter(OnnxGraph& onnx_model, const Graph& graph, TensorBytes bytes_of)
      : model(onnx_model),
        graph_(graph),
        bytes_of_(bytes_of),
        values_(graph.values().size()),
        tensors_(graph.tensors().size()) {}

  /// Each of the graph's given and looked-up values needs this. One of no width may go without.
  void set(Value value, std::string name) { values_[value.id] = std::move(name); }
  /// Adds all primitives, and returns the logits.
  std::string write();

  /// [batch, width]
  const std::string& operator[](Value value) const { return values_[value.id]; }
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
};

}  // namespace hotrow
