#include "model/onnx_writer.h"

namespace hotrow {

const std::string& OnnxWriter::operator[](Value value) {
  const int producer = graph_.values()[value.id].producer;
  if (values_[value.id].empty() && producer >= 0)
    values_[value.id] = graph_.primitives()[producer]->to_onnx(*this);
  return values_[value.id];
}

std::string OnnxWriter::sequences(Value steps) {
  const std::string shape =
      model.op("Concat", {model.op("Shape", {mask(steps.rows)}), model.integers({steps.width})},
               {{"axis", 0}});
  return model.op("Reshape", {(*this)[steps], shape});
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
