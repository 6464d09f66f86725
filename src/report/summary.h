#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "backend/memory_pool.h"
#include "embedding/row_cache.h"
#include "task/labels.h"

// A run's results, and how they are written as JSON.

namespace hotrow {

/// The score, on its task's scale, that a model loses on validation rows when features are shuffled
/// between those rows.
struct Worth {
  struct Feature {
    std::string name;
    double drop = 0;
    double error = 0;  ///< The standard error.
  };

  std::vector<Feature> features;  ///< Most first. Empty if not measured.
  int64_t feature_samples = 0;
  std::optional<double> ids;  ///< Of all ids together.
  double ids_error = 0;       ///< Its standard error.
  double score = 0;           ///< Of those rows as they are.
  bool is_constant = false;   ///< Whether they all got the same outputs.
};

/// One of the models that --time_budget trained.
struct Trial {
  std::map<std::string, double> settings;  ///< By the names of their options.
  double epochs = 0;
  double seconds = 0;
  double score = 0;  ///< On validation rows, in the unit of a feature's worth.
  bool is_member = false;
};

/// What a run did. A figure that it did not measure is empty.
struct TrainSummary {
  std::string device;
  std::string hardware;
  std::string precision;
  int64_t steps = 0;
  int64_t skipped_steps = 0;  ///< By fp16's loss scaling.
  int64_t train_samples = 0;
  bool stopped_early = false;
  std::optional<double> train_loss;  ///< The mean over the last epoch.
  std::optional<Metrics> val;        ///< Of the final weights.
  std::optional<Metrics> test;

  /// Start-up and evaluation are left out. The steady rate leaves out the first steps too.
  std::optional<double> samples_per_second;
  std::optional<double> steady_samples_per_second;
  double seconds_preparing_data = 0;
  std::optional<double> seconds_to_first_step;  ///< To its end, without the above.
  int64_t flops_per_sample = 0;
  MemoryPlan memory;  ///< Of all ranks together.
  int ranks = 1;
  std::optional<double> exchanged_bytes_per_sample;  ///< That ranks send each other in training.
  int stop_signal = 0;                               ///< That ended it early, if one did.
  std::optional<int64_t> best_epoch;  ///< Whose weights are the final ones, where one was chosen.
  Worth worth;                        ///< Of the final weights.
  std::vector<std::string> warnings;  ///< Only rank 0 has them all.
  std::string optimizer;              ///< These three may be what --fit shrink picked.
  std::string embedding_dtype;
  int64_t table_rows = 0;
  std::optional<SpillFigures> spill;  ///< Of the ranks that spill, together.
  int64_t statistics_bytes = 0;
  std::vector<Trial> trials;
  std::optional<Metrics> start_val;  ///< Of the model that an update was compared with.
  bool kept_start = false;           ///< Whether that model is the result.
};

/// A point of the training curve: means since the last one.
struct TrainingRecord {
  double loss = 0;
  double learning_rate = 0;
  double samples_per_second = 0;
};

/// Where a run is.
struct Position {
  int64_t step = 0;
  double epoch = 0;  ///< Epochs done, with the fraction.
};

/// As a line of metrics.jsonl.
std::string evaluation_to_text(const Position& position, const std::string& split,
                               const Metrics& metrics);

nlohmann::ordered_json training_line(const Position& position, const TrainingRecord& record);
nlohmann::ordered_json evaluation_line(const Position& position, const std::string& split,
                                       const Metrics& metrics, const Worth& worth = {});
/// As summary.json.
std::string summary_to_text(const TrainSummary& summary, const Labels& labels);

}  // namespace hotrow
