#pragma once

#include "base/onnx_graph.h"
#include "serve/export/exported_model.h"

namespace hotrow {

/// One feature's table in an ONNX graph. Row -1 is padding.
class OnnxTable {
 public:
  using Value = OnnxGraph::Value;

  OnnxTable(OnnxGraph& graph, const ExportedModel& model, int64_t table)
      : graph_(graph),
        model_(model),
        table_(table),
        config_(model.tables()[table]),
        ids_(model.ids ? &*model.ids : nullptr) {}

  /// One whose rows are the slots of the id statistics. Empty if none has this feature.
  std::optional<OnnxTable> for_statistics() const;

  /// Whether its ids are words and not all whole numbers.
  bool has_words() const;
  // In a list, a missing value is padding.
  Value rows_of_ids(const Value& ids, bool is_list = false) const;
  Value rows_of_words(const Value& words, const Column& column) const;

  /// Lengthens padded lists by one, which for an empty list is the row of a missing value.
  Value with_empty_as_missing(const Value& rows) const;

  /// From [batch] rows, with no padding, to [batch, dim].
  Value vectors(const Value& rows) const;
  /// From [batch, any] rows to [batch, dim].
  Value pool(const Value& rows, bool has_padding) const;

 private:
  OnnxGraph& graph_;
  const ExportedModel& model_;
  int64_t table_;
  const FeatureConfig& config_;
  const IdMap* ids_;  ///< Null where ids are taken modulo the size.
};

}  // namespace hotrow
