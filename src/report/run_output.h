#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/lock_file.h"
#include "dist/job.h"
#include "options/options.h"
#include "report/summary.h"
#include "report/tensorboard_file.h"

namespace hotrow {

/// The files of a run. Without --output_dir, only those that other options ask for are written, in
/// the working directory.
class RunOutput {
 public:
  static constexpr const char* kMetricsFile = "metrics.jsonl";
  static constexpr const char* kSummaryFile = "summary.json";
  static constexpr const char* kDetailsFile = "run_details.json";

  /// Refuses at once what could not be written at the end, or would replace earlier results.
  /// All ranks make one, and only rank 0's writes. A resumed run keeps `metrics_bytes` of its log.
  RunOutput(const OutputOptions& options, const std::vector<std::string>& extra_files, Job& job,
            std::optional<int64_t> metrics_bytes, int64_t steps_before);

  Path path_of(const std::string& name) const { return directory_.value_or("") / name; }
  Path model_directory() const { return path_of("model"); }

  void log(const Position& position, const TrainingRecord& record);
  void log(const Position& position, const std::string& split, const Metrics& metrics,
           const Worth& worth = {});
  void write_summary(const TrainSummary& summary, const Labels& labels);
  void write_details(const std::string& text);
  /// The log's length, once that much is on the disk.
  int64_t settle_metrics();

 private:
  void check_directory(const OutputOptions& options, std::vector<std::string> names);
  void require_shared_directory(Job& job) const;
  File& metrics_file();
  void start_log();
  std::string resumed_log() const;
  void open_events();
  void append(const nlohmann::ordered_json& line);

  std::optional<Path> directory_;
  std::unique_ptr<LockFile> lock_;
  bool writes_;
  std::optional<int64_t> resumed_bytes_;
  std::optional<File> metrics_;
  bool writes_events_;
  int64_t steps_before_;
  std::optional<TensorBoardFile> events_;
};

}  // namespace hotrow
