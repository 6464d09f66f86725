#include "serve/export/onnx_layers.h"

namespace hotrow {
namespace {

OnnxGraph::Value dense_input(OnnxGraph& graph, const ExportedModel& model,
                             const OnnxFeatures& features) {
  if (model.config().dense_features > 0) return features.dense;
  const auto batch = graph.op("Shape", {features.pooled[0]}, {{"end", 1}});
  return graph.op("ConstantOfShape",
                  {graph.op("Concat", {batch, graph.integers({1})}, {{"axis", 0}})});
}

/// One lookup's part of its feature's vectors.
OnnxGraph::Value columns_of(OnnxGraph& graph, const ExportedModel& model,
                            const OnnxGraph::Value& all, size_t group, int64_t lookup) {
  const int64_t first = model.first_column(group, lookup), width = model.graph.groups()[group].dim;
  if (width == model.dim()) return all;
  return graph.op("Slice", {all, graph.integers({first}), graph.integers({first + width}),
                            graph.integers({-1})});
}

OnnxGraph::Value looked_up(OnnxGraph& graph, const ExportedModel& model,
                           const OnnxFeatures& features, const Graph::ValueInfo& value) {
  const TableGroup& group = model.graph.groups()[value.group];
  std::vector<OnnxGraph::Value> vectors;
  for (int64_t i = value.first_lookup; i < value.first_lookup + value.width / group.dim; ++i)
    vectors.push_back(
        columns_of(graph, model, features.pooled[group.lookups[i].feature], value.group, i));
  return graph.op("Concat", vectors, {{"axis", 1}});
}

/// A ranker's stack is read by each of its parts, in their order.
void set_parts(OnnxWriter& writer, const ExportedModel& model, const OnnxFeatures& features,
               const Graph::ValueInfo& stack) {
  for (size_t number = 0; const StackPart& part : model.graph.groups()[stack.group].stack) {
    const Value value = model.graph.primitives()[stack.readers[number++]]->output;
    const auto vectors =
        columns_of(writer.model, model, features.pooled[part.feature], stack.group, 0);
    writer.set(value, writer.steps(vectors, value.width));
    if (part.kind == StackPart::kSteps)
      writer.set_mask(value.rows, features.masks.at(part.feature));
  }
}

OnnxGraph::Value add_network(OnnxGraph& graph, const ExportedModel& model,
                             const OnnxFeatures& features) {
  OnnxWriter writer = model.writer(graph);
  for (int id = 0; const Graph::ValueInfo& info : model.graph.values()) {
    const Value value{id++, info.width};
    if (info.kind == Graph::ValueInfo::kGiven)
      writer.set(value, dense_input(graph, model, features));
    if (info.kind != Graph::ValueInfo::kLookedUp || info.width == 0) continue;
    if (info.rows.are_samples()) {
      writer.set(value, looked_up(graph, model, features, info));
    } else {
      set_parts(writer, model, features, info);
    }
  }
  return writer.write();
}

}  // namespace

void add_onnx_layers(OnnxGraph& graph, const ExportedModel& model, const OnnxFeatures& features) {
  model.config().labels.add_onnx_outputs(graph, add_network(graph, model, features));
}

}  // namespace hotrow
