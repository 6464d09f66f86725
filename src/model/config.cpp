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
        "The embedding tables have {} rows together ({} of weights), and the limit is {}. Lower "
        "--num_embeddings or --num_embeddings_per_feature.",
        format_count(embedding.total_rows()),
        format_bytes(1.0 * size_of(embedding.row_type) * embedding.total_rows() * embedding.dim),
        format_count(kMostRows));
  }
}

void check_encoder(const ModelConfig& config) {
  const int64_t dim = config.embedding.dim, heads = config.attention_heads;
  check_range("encoder_layers", config.encoder_layers, kMostLayers);
  check_range("num_candidates", config.candidates, int64_t{1} << 20);
  check_range("attention_heads", heads, dim);
  if (!(config.temperature >= 0.025 && config.temperature <= 10))
    throw OptionError("--temperature has {}. Use a value from 0.025 to 10.", config.temperature);
  if (config.encoder == Encoder::kTwoTower ||
      (dim % heads == 0 && dim / heads <= Attention::kWidestHead))
    return;
  throw OptionError(
      "--attention_heads has {}, and must divide --embedding_dim {} into heads of at most {} "
      "values. "
      "Change either.",
      heads, dim, Attention::kWidestHead);
}

}  // namespace

std::vector<int64_t> EmbeddingConfig::histories() const {
  std::vector<int64_t> numbers;
  for (int64_t feature = 0; feature < std::ssize(features); ++feature) {
    if (features[feature].history_of) numbers.push_back(feature);
  }
  return numbers;
}

IdMap EmbeddingConfig::sharing_tables(IdMap ids) const {
  for (const int64_t history : histories()) ids.share(history, *features[history].history_of);
  return ids;
}

void ModelConfig::take_roles(const Columns& columns) {
  for (size_t slot = 0; FeatureConfig & feature : embedding.features) {
    const Column& column = columns.used[slot++];
    feature.history_of =
        column.history_of.empty() ? std::nullopt : columns.slot_of(column.history_of);
    feature.history_length = column.history_length;
    feature.is_of_item = column.source == Source::kItemData;
    feature.dense_inputs = column.dense_inputs();
  }
}

void check_model_config(const ModelConfig& config) {
  const int64_t dim = config.embedding.dim;
  if (config.dense_features == 0 && config.embedding.features.empty()) {
    throw OptionError(
        "The model has no dense features and no sparse features, so nothing to learn from. Name "
        "some columns with --dense or --sparse.");
  }
  check_tables(config.embedding);
  if (config.embedding.expands_ids() && !config.embedding.histories().empty())
    throw OptionError("--multi_hot_sizes cannot go with histories. Leave it out.");
  if (config.predicts_next_item()) return check_encoder(config);
  check_layers("dense_arch_layer_sizes", config.dense_layers);
  if (config.dense_layers.back() != dim) {
    throw OptionError(
        "--dense_arch_layer_sizes ends in {}, but --embedding_dim is {}. The dense features' "
        "vector is combined with the embedding vectors, so make the two equal.",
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
