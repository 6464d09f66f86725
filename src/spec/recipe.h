#pragma once

#include "model/config.h"
#include "options/options.h"
#include "saved/manifest.h"

// hotrow's own defaults, which suit the size of the data. docs/guides/tuning.md lists them.

namespace hotrow {

/// What defaults depend on.
struct DataFacts {
  std::optional<Columns> columns;  ///< The user's own. Empty for Criteo's.
  int64_t training_rows = 0;       ///< 0 until the data is open.
  int64_t resumed_batch = 0;  ///< The global batch of the checkpoint that the run goes on from.
  std::optional<bool> resumed_averages;  ///< As TrainingState::has_averages() of that checkpoint.
  bool has_expanded_bags = false;        ///< Known only if an option about bags was given.
  /// Of a next-item model: the events that it learns to predict, and their distinct items.
  int64_t training_steps = 0, items = 0;
  bool has_moved_numbers = false;  ///< Whether an update has had to centre a number anew.

  bool is_table() const { return columns.has_value(); }
};

struct Recipe {
  int64_t embedding_dim;
  int64_t dense_width;
  LayerSizes hidden_layers;
  int64_t dcn_layers;
  int64_t dcn_rank;
  Normalization normalization;
  float initial_bound;
  double dropout;
  double embedding_regularizer;
  OptimizerKind optimizer;
  double learning_rate;
  int64_t global_batch;
  int64_t min_count_with_statistics;  ///< A statistic serves a rare id better than a row does.
  int64_t most_epochs;
  int64_t patience;            ///< Epochs without a better validation that end the run.
  int64_t plateau_patience;    ///< The same while they are no worse either.
  int64_t unvalidated_epochs;  ///< Where there is nothing to choose by.
  // Only for a next-item model.
  int64_t encoder_layers = 1;
  int64_t candidates = 1;
  double temperature = 1;
  bool halves_rate = false;  ///< After each two epochs in a row without a better validation.
};

/// A next-item model's history is as long as most users' events, up to this.
constexpr int64_t kLongestDefaultHistory = 200;

/// Whether --interaction_type names a network that TorchRec has defaults for.
bool names_reference_model(const ModelOptions& options);

/// Whether options that are not given follow the recipe. A command line for Criteo data that shapes
/// the model or its optimiser is one of TorchRec's, and keeps those defaults.
bool follows_recipe(const TrainOptions& options, const Manifest* saved, bool is_table);

/// A sentence that names the flags that turned the recipe off, where the data would have had it.
std::optional<std::string> note_on_recipe(const TrainOptions& options, const Manifest* saved,
                                          bool is_table);

/// A `global_batch` above 0 is the user's.
Recipe recipe_for(const Schema& schema, int64_t training_rows, int64_t global_batch);
Recipe next_item_recipe(const DataFacts& facts, int64_t global_batch);

}  // namespace hotrow
