#pragma once

#include <vector>

#include "base/onnx_graph.h"
#include "serve/export/exported_model.h"
#include "serve/export/onnx_inputs.h"

namespace hotrow {

/// A column of numbers or times, as an input.
struct OnnxNumber {
  const Column& column;
  int64_t table;
  OnnxGraph::Value input;  ///< Doubles, [batch].
};

/// From several [batch] to [batch, as many].
OnnxGraph::Value stack_columns(OnnxGraph& graph, const std::vector<OnnxGraph::Value>& columns);

/// Sets `features.dense` and these columns' pooled vectors, as features/number_transform.h has
/// them. All columns go through each operator together.
void add_number_features(OnnxGraph& graph, const ExportedModel& model,
                         const std::vector<OnnxNumber>& numbers, OnnxFeatures& features);

}  // namespace hotrow
