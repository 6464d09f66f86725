#include "model/onnx_writer.h"

namespace hotrow {

std::string OnnxWriter::write() {
  for (const auto& primitive : graph_.primitives()) {
    if (primitive->output.width > 0) set(primitive->output, primitive->to_onnx(*this));
  }
  return (*this)[graph_.output()];
}

const std::string& OnnxWriter::operator[](Weight weight) {
  std::string& name = tensors_[weight.id];
  if (!name.empty()) return name;
  const TensorSpec& spec = graph_[weight];
  const int64_t rows = spec.shape.front();
  const bool is_matrix = spec.role == TensorSpec::kMatrix;
  const auto bytes = bytes_of_(spec.name, is_matrix ? rows * spec.shape.back() : rows);
  return name = model.weights(spec.name, is_matrix ? spec.shape : OnnxGraph::Shape{rows},
                              [bytes](ByteSink sink) { sink(bytes); });
}

}  // namespace hotrow
