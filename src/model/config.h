#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "backend/backend.h"
#include "embedding/table_group.h"
#include "features/columns.h"
#include "features/id_map.h"

namespace hotrow {

enum class InteractionType { kOriginal, kDcn, kProjection, kDeepFm };

/// Whether the top MLP takes the cross layers' output, or runs beside them on their input.
enum class DcnStructure { kStacked, kParallel };
/// Of the top MLP's hidden layers, before their ReLU.
enum class Normalization { kNone, kBatch, kLayer };

/// What several labels share of the top MLP. docs/guides/labels.md has the formulas.
enum class MultiTask { kShared, kTowers, kMmoe, kPle, kEsmm };

/// What turns a history into a user's vector. docs/guides/next-item.md has the formulas.
enum class Encoder { kHstu, kSasRec, kTwoTower };

using LayerSizes = std::vector<int64_t>;

/// A sparse feature, with the size of its tables. The network says which tables those are.
struct FeatureConfig {
  std::string feature;
  int64_t rows = 0;
  Pooling pooling = Pooling::kSum;
  int64_t multi_hot_size = 1;  ///< Ids that each input id becomes, itself included.
  /// Rows start uniform within this of 0. If it is 0, within 1/sqrt(rows), as in TorchRec.
  float initial_bound = 0;
  /// If it is a history: the feature whose table its ids are of, and its most ids. A next-item
  /// model's item is a history of itself.
  std::optional<int64_t> history_of;
  int64_t history_length = 0;
  bool is_of_item = false;   ///< Whether it comes from --item_data.
  int64_t dense_inputs = 0;  ///< That its column gives besides.

  float bound() const {
    if (initial_bound > 0) return initial_bound;
    return static_cast<float>(1 / std::sqrt(static_cast<double>(rows)));
  }
  /// Of its table's weights: TorchRec's, unless the table is for another `part` of the network.
  std::string tensor_name(const std::string& part = "") const {
    return "sparse_arch." + (part.empty() ? "embedding_bag_collection" : part) +
           ".embedding_bags.t_" + feature + ".weight";
  }
};

struct EmbeddingConfig {
  std::vector<FeatureConfig> features;
  int64_t dim = 0;
  MultiHotDistribution multi_hot_distribution = MultiHotDistribution::kUniform;
  bool exact_multi_hot = false;  ///< As in TableGroup.
  NumberType row_type = NumberType::kFloat32;

  int64_t total_rows() const {
    int64_t rows = 0;
    for (const FeatureConfig& feature : features) rows += feature.rows;
    return rows;
  }
  /// The features that are histories, ascending.
  std::vector<int64_t> histories() const;
  /// Gives the histories' ids the rows of their tables.
  IdMap sharing_tables(IdMap ids) const;
  bool expands_ids() const {
    return std::ranges::any_of(features,
                               [](const auto& feature) { return feature.multi_hot_size > 1; });
  }
};

/// The function that a model computes, but for its weights.
struct ModelConfig {
  int64_t dense_features = 0;  ///< With the inputs of any id statistics.
  Labels labels = Labels({"label"});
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
  MultiTask multi_task = MultiTask::kShared;
  int64_t experts = 3;
  int64_t members = 1;  ///< Whole networks, whose outputs are averaged.
  /// Whether a new head starts at its labels' rates. It is not saved.
  bool starts_at_rates = false;
  // Only of a next-item model, which has no labels.
  Encoder encoder = Encoder::kHstu;
  int64_t encoder_layers = 1;
  int64_t attention_heads = 1;
  int64_t candidates = 1;  ///< That a step's next item competes with.
  double temperature = 1;

  bool predicts_next_item() const { return labels.size() == 0; }
  /// Sets what the features' columns say of them. Those are saved, and these fields are not.
  void take_roles(const Columns& columns);

  /// Vectors that the interaction gets: the dense features' one, then one for each sparse feature.
  int64_t vectors() const { return 1 + std::ssize(embedding.features); }
  bool has_towers() const { return labels.size() > 1 && multi_task != MultiTask::kShared; }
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
  /// Added to the outputs in the loss alone, so that a model of undersampled rows predicts as if it
  /// had seen all.
  float logit_shift = 0;
  bool averages_weights = false;  ///< Whether the dense weights have a running average.
};

/// Throws an OptionError, naming the flag, for a value that is out of range.
void check_training_config(const TrainingConfig& training);

}  // namespace hotrow
