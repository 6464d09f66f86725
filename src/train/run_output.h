#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/memory_pool.h"
#include "train/metrics.h"
#include "train/options.h"

namespace hotrow {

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
  MemoryPlan memory;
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

/// The files of a run. Without --output_dir, only those that other options ask for are written, in
/// the working directory.
class RunOutput {
 public:
  /// Refuses at once what could not be written at the end, or would replace earlier results.
  RunOutput(const OutputOptions& options, const std::vector<std::string>& extra_files);

  Path path_of(const std::string& name) const { return directory_.value_or("") / name; }
  Path model_directory() const { return path_of("model"); }

  void log(const Position& position, const TrainingRecord& record);
  void log(const Position& position, const std::string& split, const Metrics& metrics);
  void write_summary(const TrainSummary& summary);

 private:
  File& metrics_file();

  std::optional<Path> directory_;
  std::optional<File> metrics_;
};

}  // namespace hotrow
