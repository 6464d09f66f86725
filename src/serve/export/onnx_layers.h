#pragma once

#include "base/onnx_graph.h"
#include "serve/export/exported_model.h"
#include "serve/export/onnx_inputs.h"

namespace hotrow {

/// Adds the forward pass of docs/reference/models.md, and each label's outputs.
void add_onnx_layers(OnnxGraph& graph, const ExportedModel& model, const OnnxFeatures& features);

}  // namespace hotrow
