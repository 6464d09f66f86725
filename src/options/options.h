#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "data/table/frame.h"
#include "features/column_options.h"
#include "options/network_settings.h"

// What the user asked for. An empty optional was not given; its default may depend on other
// options, on the data or on a saved model. docs/reference/options.md describes each one.

namespace hotrow {

class OptionTable;
struct ParsedPeriods;

/// The options that the user wrote, with their values as text.
using GivenOptions = std::map<std::string, std::vector<std::string>>;

/// For the front end, which makes the Job.
struct LaunchOptions {
  std::optional<int64_t> local_ranks;
  double timeout = 300;
};

struct RankOptions {
  Sharding sharding = Sharding::kAuto;
  bool fsdp = false;
  std::optional<int64_t> memory_budget;
  Fit fit = Fit::kAuto;
  std::optional<Path> spill_dir;
};

struct DeviceOptions {
  DeviceKind kind = DeviceKind::kAuto;
  std::optional<int64_t> threads;
  std::optional<Precision> precision;
  bool allow_tf32 = false;
};

struct DataOptions {
  std::vector<std::string> train, val, test;
  std::optional<Path> npy_directory;
  std::optional<CriteoLayout> npy_layout;
  std::optional<Path> cache_dir;
  std::optional<int64_t> min_count;
  std::optional<bool> shuffle;
  std::optional<Path> npz_directory;
  std::optional<Path> binary_path;
  bool skip_bad_rows = false;
  std::optional<double> val_fraction;
  double undersampling_rate = 1;
  ColumnOptions columns;
  Frames frames;
  std::optional<bool> id_statistics;
  std::vector<std::string> users, items;  ///< Side tables.
  std::optional<bool> exclude_seen;
  std::optional<double> forget_after;  ///< In seconds.
  /// Rows of the files that a backtest has parsed already, which stand in for them.
  std::shared_ptr<const ParsedPeriods> parsed;

  bool is_text() const { return !train.empty() || !val.empty() || !test.empty(); }
  bool is_random() const { return !is_text() && !npy_directory && !npz_directory && !binary_path; }
};

struct ModelOptions {
  std::optional<int64_t> num_embeddings;
  std::optional<LayerSizes> num_embeddings_per_feature;
  std::optional<int64_t> embedding_dim;
  std::optional<std::vector<Pooling>> pooling;
  std::optional<LayerSizes> multi_hot_sizes;
  std::optional<MultiHotDistribution> multi_hot_distribution;
  std::optional<bool> exact_multi_hot;
  GivenNetwork network;
  std::optional<NumberType> embedding_dtype;

  bool operator==(const ModelOptions&) const = default;
};

struct OptimizerOptions {
  std::optional<OptimizerKind> kind;
  std::optional<bool> adagrad;
  std::optional<double> learning_rate;
  std::optional<double> epsilon;
  double clip_grad_norm = 0;
  int64_t warmup_steps = 0;
  int64_t decay_start = 0;
  int64_t decay_steps = 0;
  bool change_lr = false;
  std::optional<double> change_point;
  std::optional<double> rate_after_change;
  std::optional<double> dropout;
  std::optional<double> embedding_regularizer;
  std::optional<bool> average_weights;

  bool operator==(const OptimizerOptions&) const = default;
};

/// Those that are in effect as they are.
struct LoopSettings {
  bool drop_last_training_batch = false;
  std::optional<int64_t> limit_train_batches, limit_val_batches, limit_test_batches;
  int64_t validation_frequency = 0;
  bool evaluate_on_epoch_end = true;
  bool evaluate_on_training_end = true;
  int64_t seed = 0;
  int64_t ranking_cutoff = LabelTallies::kCutoff;
  std::optional<double> time_budget;  ///< In seconds.
};

struct LoopOptions : LoopSettings {
  int64_t epochs = 1;
  int64_t batch_size = 256;
  std::optional<int64_t> test_batch_size;
  std::optional<double> validation_auroc;
};

struct OutputOptions {
  std::optional<Path> directory;
  bool overwrite = false;
  bool save_model = true;
  bool print_progress = true;
  bool print_lr = false;
  bool print_sharding_plan = false;
  int64_t throughput_frequency = 0;
  bool profile = false;
  bool log_params = false;
  bool collect_multi_hot_stats = false;
  int64_t checkpoint_every = 0;
  int64_t checkpoints_kept = 3;
  bool resume = false;
  bool feature_worth = true;
  /// The directory only hands the results to a front end, which then removes it.
  bool is_scratch = false;
  /// Gets each evaluation's line of metrics.jsonl. After a validation, true ends the training.
  std::function<bool(const std::string&)> on_evaluation;
  bool tensorboard = false;
  std::optional<bool> save_update_state;

  /// Whether the run leaves a directory behind.
  bool is_kept() const { return directory && !is_scratch; }
};

struct TrainOptions {
  DeviceOptions device;
  DataOptions data;
  ModelOptions model;
  OptimizerOptions optimizer;
  LoopOptions loop;
  OutputOptions output;
  std::optional<Path> init_from;
  /// A sentence for each option that was given and changes nothing.
  std::vector<std::string> without_effect;
  LaunchOptions launch;
  RankOptions ranks;
  std::optional<Preset> preset;
  GivenOptions given;
  bool accept_worse = false;
};

void add_ranking_option(OptionTable& table, int64_t& cutoff);
void add_spelling_options(OptionTable& table, SpellingOptions& options);
void add_device_options(OptionTable& table, DeviceOptions& options);
void add_launch_options(OptionTable& table, LaunchOptions& options);
/// Those for a model that is only scored. Training has more.
void add_memory_options(OptionTable& table, RankOptions& options);
void add_train_options(OptionTable& table, TrainOptions& options);

}  // namespace hotrow
