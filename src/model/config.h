#pragma once

#include <cstdint>
#include <vector>

#include "backend/backend.h"
#include "embedding/table_config.h"

namespace hotrow {

enum class InteractionType { kOriginal, kDcn, kProjection };

using LayerSizes = std::vector<int64_t>;

/// The function that a model computes, but for its weights.
struct ModelConfig {
  int64_t dense_features = 0;
  int64_t labels = 1;
  EmbeddingConfig embedding;
  LayerSizes dense_layers;
  LayerSizes over_layers;
  InteractionType interaction = InteractionType::kOriginal;
  int64_t dcn_layers = 0;
  int64_t dcn_rank = 0;
  LayerSizes branch1_layers;
  LayerSizes branch2_layers;

  /// Vectors that the interaction gets: the dense features' one, then one for each table.
  int64_t vectors() const { return 1 + std::ssize(embedding.tables); }
};

/// Throws an OptionError, naming the flags, for sizes that are out of range or do not fit together.
void check_model_config(const ModelConfig& config);

/// How a model is trained.
struct TrainingConfig {
  Precision precision = Precision::kFp32;
  Optimizer optimizer;
  float clip_grad_norm = 0;  ///< 0 for none.
};

}  // namespace hotrow
