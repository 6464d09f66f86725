#pragma once

#include <cstdint>
#include <vector>

#include "backend/backend.h"
#include "embedding/table_config.h"

namespace hotrow {

enum class InteractionType { kOriginal, kDcn, kProjection };

/// Whether the top MLP takes the cross layers' output, or runs beside them on their input.
enum class DcnStructure { kStacked, kParallel };
/// Of the top MLP's hidden layers, before their ReLU.
enum class Normalization { kNone, kBatch, kLayer };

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
  int64_t dcn_rank = 0;  ///< 0 for full-rank cross layers.
  LayerSizes branch1_layers;
  LayerSizes branch2_layers;
  DcnStructure dcn_structure = DcnStructure::kStacked;
  Normalization normalization = Normalization::kNone;

  /// Vectors that the interaction gets: the dense features' one, then one for each table.
  int64_t vectors() const { return 1 + std::ssize(embedding.tables); }
  /// Only cross layers can have the top MLP beside them.
  bool is_parallel() const {
    return interaction == InteractionType::kDcn && dcn_structure == DcnStructure::kParallel;
  }
};

/// Throws an OptionError, naming the flags, for sizes that are out of range or do not fit together.
void check_model_config(const ModelConfig& config);

/// How a model is trained.
struct TrainingConfig {
  Precision precision = Precision::kFp32;
  Optimizer optimizer;
  float clip_grad_norm = 0;  ///< 0 for none.
  float dropout = 0;         ///< The share of the top MLP's hidden outputs that a step zeroes.
  /// A step's loss gains this times half the squared norm of each row that its batch uses.
  float embedding_regularizer = 0;
  /// Added to the logits in the loss alone. With -ln(r), a model that is trained on the share r of
  /// the negatives predicts as if it had seen all.
  float logit_shift = 0;
};

/// Throws an OptionError, naming the flag, for a value that is out of range.
void check_training_config(const TrainingConfig& training);

}  // namespace hotrow
