#pragma once

#include <optional>

#include "data/id_map.h"
#include "export/saved_weights.h"
#include "saving/manifest.h"

namespace hotrow {

/// What every format is written from.
struct ExportedModel {
  Manifest manifest;
  std::optional<IdMap> ids;  ///< Empty where ids are taken modulo the tables' sizes.
  SavedWeights weights;

  const ModelConfig& config() const { return manifest.model; }
  const std::vector<TableConfig>& tables() const { return manifest.model.embedding.tables; }
  int64_t dim() const { return manifest.model.embedding.dim; }

  int64_t row_of(int64_t table, int64_t id) const {
    if (ids) return ids->row_of(table, id);
    const int64_t rows = tables()[table].rows;
    return id == kMissingId ? 0 : (id % rows + rows) % rows;
  }
};

}  // namespace hotrow
