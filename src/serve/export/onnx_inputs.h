#pragma once

#include <string>
#include <vector>

#include "base/onnx_graph.h"
#include "serve/export/exported_model.h"

// The part of an ONNX model from its inputs to what the dense layers take. docs/guides/export.md
// has each input's type.

namespace hotrow {

struct OnnxFeatures {
  OnnxGraph::Value dense;                ///< [batch, dense features], if there are any.
  std::vector<OnnxGraph::Value> pooled;  ///< For each table, [batch, dim].
  /// For each history, as OnnxWriter has it. Its `pooled` is [batch, length, dim], and not pooled.
  std::map<int64_t, OnnxGraph::Value> masks;
  std::map<int64_t, OnnxGraph::Value> slots;  ///< By feature, its ids' in the statistics, [batch].
};

/// An input for each column, with the transforms and vocabularies in the graph.
OnnxFeatures add_column_inputs(OnnxGraph& graph, const ExportedModel& model);

/// The input of a history, as rows of its owner's table: [batch, length], with -1 for padding and
/// for all but the last ids.
OnnxGraph::Value add_history_input(OnnxGraph& graph, const ExportedModel& model, int64_t feature);

/// What the input of a time column takes: "A time as ...".
std::string describe_time_input(const Column& column);

/// Inputs of transformed numbers and of table rows, as TorchRec takes them.
OnnxFeatures add_row_inputs(OnnxGraph& graph, const ExportedModel& model);

}  // namespace hotrow
