#pragma once

#include <functional>
#include <optional>

#include "base/onnx_graph.h"
#include "features/id_map.h"
#include "model/onnx_writer.h"
#include "saved/model_files.h"
#include "saved/saved_weights.h"

namespace hotrow {

/// What every format is written from. A feature's row here is its rows in all of its tables, side
/// by side, so that an exported model looks each id up once.
class ExportedModel {
 public:
  explicit ExportedModel(const StartingPoint& saved);

  const ModelConfig& config() const { return manifest.model; }
  const std::vector<FeatureConfig>& tables() const { return config().embedding.features; }
  /// Of such a row.
  int64_t dim() const { return dim_; }
  /// Where a lookup's vector lies in its feature's.
  int64_t first_column(size_t group, int64_t lookup) const { return first_columns_[group][lookup]; }
  int64_t row_of(int64_t feature, int64_t id) const;
  OnnxWriter writer(OnnxGraph& onnx) const {
    return {onnx, graph, [this](const std::string& name, int64_t values) {
              return weights.dense_tensor(name, values).bytes;
            }};
  }

  void add_row(int64_t feature, int64_t row, std::span<float> sum) const;
  // Each of these streams a tensor with a row for each of the feature's, in blocks of a few MiB.
  /// F32 [rows, dim].
  void write_table(int64_t feature, ByteSink sink) const { write_pooled(feature, 1, sink); }
  /// F32 [rows, dim]: the bag that a row is expanded to, pooled. Pooling is linear, so this table
  /// needs no expansion.
  void write_pooled_bags(int64_t feature, ByteSink sink) const {
    write_pooled(feature, tables()[feature].multi_hot_size, sink);
  }
  /// 32-bit [rows, multi_hot_size]: that bag.
  void write_bags(int64_t feature, ByteSink sink) const;

  Manifest manifest;
  std::string checksum;      ///< The saved model's.
  std::optional<IdMap> ids;  ///< Empty where ids are taken modulo the tables' sizes.
  std::optional<IdStatistics> statistics;
  SavedWeights weights;
  Graph graph;
  /// Told of each block's number of rows.
  std::function<void(int64_t)> on_rows_written = [](int64_t) {};

 private:
  using BagVisitor = absl::FunctionRef<void(std::span<const uint32_t>)>;

  void for_blocks_of_bags(int64_t feature, int64_t bag_size, BagVisitor visit) const;
  void write_pooled(int64_t feature, int64_t bag_size, ByteSink sink) const;

  int64_t dim_ = 0;
  std::vector<std::vector<int64_t>> first_columns_;
  std::vector<std::vector<Graph::TableId>> tables_by_feature_;
};

}  // namespace hotrow
