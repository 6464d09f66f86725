#include "model/config.h"

#include <limits>

#include "base/error.h"
#include "base/text.h"

namespace hotrow {
namespace {

// Far beyond any published model, and low enough that no size in bytes overflows.
constexpr int64_t kWidestLayer = 65536;
constexpr int64_t kMostLayers = 64;
constexpr int64_t kMostRows = std::numeric_limits<uint32_t>::max();

void check_range(const char* flag, int64_t value, int64_t most, int64_t fewest = 1) {
  if (value < fewest || value > most) {
    throw OptionError("--{} has {}. Use a value from {} to {}.", flag, value, fewest,
                      format_count(most));
  }
}

void check_layers(const char* flag, const LayerSizes& sizes) {
  if (sizes.empty() || std::ssize(sizes) > kMostLayers) {
    throw OptionError("--{} has {} layers. Give from 1 to {}.", flag, sizes.size(), kMostLayers);
  }
  for (const int64_t size : sizes) check_range(flag, size, kWidestLayer);
}

void check_branch(const char* flag, const LayerSizes& sizes, int64_t dim) {
  check_layers(flag, sizes);
  if (sizes.back() % dim != 0) {
    throw OptionError("--{} ends in {}, which is no multiple of --embedding_dim {}. End it in {}.",
                      flag, sizes.back(), dim, round_up(sizes.back(), dim));
  }
}

void check_tables(const EmbeddingConfig& embedding) {
  check_range("embedding_dim", embedding.dim, kWidestRow);
  for (const FeatureConfig& table : embedding.features) {
    check_range("num_embeddings or --num_embeddings_per_feature", table.rows, kMostRows);
    check_range("multi_hot_sizes", table.multi_hot_size, kWidestLayer);
  }
  if (embedding.total_rows() > kMostRows) {
    throw OptionError(
        "The tables have {} rows together ({} of weights), and the limit is {}. Lower "
        "--num_embeddings or --num_embeddings_per_feature.",
        format_count(embedding.total_rows()),
        format_bytes(1.0 * size_of(embedding.row_type) * embedding.total_rows() * embedding.dim),
        format_count(kMostRows));
  }
}

}  // namespace

void check_model_config(const ModelConfig& config) {
  const int64_t dim = config.embedding.dim;
  if (config.dense_features == 0 && config.embedding.features.empty()) {
    throw OptionError(
        "The model has no dense features and no tables, so nothing to learn from. Name some "
        "columns with --dense or --sparse.");
  }
  check_tables(config.embedding);
  check_layers("dense_arch_layer_sizes", config.dense_layers);
  if (config.dense_layers.back() != dim) {
    throw OptionError(
        "--dense_arch_layer_sizes ends in {}, but --embedding_dim is {}. The dense features' "
        "vector "
        "joins the tables' vectors, so make the two equal.",
        config.dense_layers.back(), dim);
  }
  check_layers("over_arch_layer_sizes", config.over_layers);
  if (config.over_layers.size() < 2 || config.over_layers.back() != config.labels.outputs()) {
    throw OptionError(
        "--over_arch_layer_sizes has {} layers and ends in {}. It needs a hidden layer and one "
        "output for each label or class, as in 512,256,{}.",
        config.over_layers.size(), config.over_layers.back(), config.labels.outputs());
  }
  check_range("num_experts", config.experts, kMostLayers);
  if (config.interaction == InteractionType::kDcn) {
    check_range("dcn_num_layers", config.dcn_layers, kMostLayers);
    check_range("dcn_low_rank_dim", config.dcn_rank, kWidestLayer, 0);
  } else if (config.interaction == InteractionType::kProjection) {
    check_branch("interaction_branch1_layer_sizes", config.branch1_layers, dim);
    check_branch("interaction_branch2_layer_sizes", config.branch2_layers, dim);
  }
}

void check_training_config(const TrainingConfig& training) {
  if (!(training.dropout >= 0 && training.dropout < 1)) {
    throw OptionError("--dropout has {}. Use a value from 0 to below 1.", training.dropout);
  }
  if (training.embedding_regularizer < 0 || !is_finite(training.embedding_regularizer)) {
    throw OptionError("--embedding_regularizer has {}. Use a finite value of 0 or more.",
                      training.embedding_regularizer);
  }
}

}  // namespace hotrow
