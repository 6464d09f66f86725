#include "saved/export/onnx_layers.h"

#include "model/onnx_writer.h"

namespace hotrow {
namespace {

OnnxGraph::Value dense_input(OnnxGraph& graph, const ExportedModel& model,
                             const OnnxFeatures& features) {
  if (model.config().dense_features > 0) return features.dense;
  const auto batch = graph.op("Shape", {features.pooled[0]}, {{"end", 1}});
  return graph.op("ConstantOfShape",
                  {graph.op("Concat", {batch, graph.integers({1})}, {{"axis", 0}})});
}

OnnxGraph::Value looked_up(OnnxGraph& graph, const ExportedModel& model,
                           const OnnxFeatures& features, const Graph::ValueInfo& value) {
  const TableGroup& group = model.graph.groups()[value.group];
  std::vector<OnnxGraph::Value> vectors;
  for (int64_t i = value.first_lookup; i < value.first_lookup + value.width / group.dim; ++i) {
    const OnnxGraph::Value& all = features.pooled[group.lookups[i].feature];
    const int64_t first = model.first_column(value.group, i);
    vectors.push_back(
        group.dim == model.dim()
            ? all
            : graph.op("Slice", {all, graph.integers({first}), graph.integers({first + group.dim}),
                                 graph.integers({1})}));
  }
  return graph.op("Concat", vectors, {{"axis", 1}});
}

OnnxGraph::Value add_network(OnnxGraph& graph, const ExportedModel& model,
                             const OnnxFeatures& features) {
  const auto bytes_of = [&](const std::string& name, int64_t values) {
    return model.weights.dense_tensor(name, values).bytes;
  };
  OnnxWriter writer(graph, model.graph, bytes_of);
  for (int id = 0; const Graph::ValueInfo& info : model.graph.values()) {
    const Value value{id++, info.width};
    if (info.kind == Graph::ValueInfo::kGiven)
      writer.set(value, dense_input(graph, model, features));
    if (info.kind == Graph::ValueInfo::kLookedUp && info.width > 0)
      writer.set(value, looked_up(graph, model, features, info));
  }
  return writer.write();
}

}  // namespace

void add_onnx_layers(OnnxGraph& graph, const ExportedModel& model, const OnnxFeatures& features) {
  model.config().labels.add_onnx_outputs(graph, add_network(graph, model, features));
}

}  // namespace hotrow
