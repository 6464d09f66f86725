#include "train/run_output.h"

#include <nlohmann/json.hpp>

#include "base/host_memory.h"
#include "train/model_files.h"

namespace hotrow {
namespace {

using Record = nlohmann::ordered_json;

constexpr const char* kMetricsFile = "metrics.jsonl";
constexpr const char* kSummaryFile = "summary.json";
constexpr const char* kPrevious = ".previous";

Record or_null(const std::optional<double>& figure) {
  return figure ? Record(*figure) : Record();
}

void add_metrics(Record& record, const std::string& prefix, const Metrics& metrics) {
  record[prefix + "auroc"] = or_null(metrics.auroc);
  record[prefix + "logloss"] = or_null(metrics.logloss);
  record[prefix + "normalized_entropy"] = or_null(metrics.normalized_entropy);
  record[prefix + "calibration"] = or_null(metrics.calibration);
  record[prefix + "samples"] = metrics.samples;
}

Record record_at(const Position& position, const std::string& split) {
  return {{"split", split}, {"step", position.step}, {"epoch", position.epoch}};
}

}  // namespace

RunOutput::RunOutput(const OutputOptions& options, const std::vector<std::string>& extra_files)
    : directory_(options.directory) {
  std::vector<std::string> names = extra_files;
  if (directory_) {
    std::error_code error;
    std::filesystem::create_directories(*directory_, error);
    if (error) {
      throw DataError("{}: cannot create this directory: {}. Choose another --output_dir.",
                      directory_->native(), error.message());
    }
    names.insert(names.end(), {"model", kSummaryFile, kMetricsFile});
  }
  if (!names.empty()) File::temporary(directory_.value_or("."));

  for (const std::string& name : names) {
    if (options.overwrite || !std::filesystem::exists(path_of(name))) continue;
    throw OptionError("{} already exists. Choose another --output_dir, or add --overwrite.",
                      path_of(name).native());
  }
  if (directory_ && options.save_model && std::filesystem::exists(model_directory()) &&
      !holds_only_a_model(model_directory())) {
    throw OptionError(
        "{} is not a hotrow model alone, so --overwrite will not delete it. Move it, or choose "
        "another "
        "--output_dir.",
        model_directory().native());
  }
}

File& RunOutput::metrics_file() {
  // Not before there is a line for it, so that a run that is refused leaves all as it was.
  if (!metrics_) {
    // An earlier model stays until this run's is whole, so its results do too.
    if (std::filesystem::exists(path_of(kSummaryFile))) {
      for (const std::string name : {kMetricsFile, kSummaryFile}) {
        if (!std::filesystem::exists(path_of(name))) continue;
        std::filesystem::rename(path_of(name), path_of(name + kPrevious));
      }
    }
    metrics_.emplace(File::create(path_of(kMetricsFile)));
  }
  return *metrics_;
}

void RunOutput::log(const Position& position, const TrainingRecord& record) {
  if (!directory_) return;
  Record line = record_at(position, "train");
  line["loss"] = record.loss;
  line["learning_rate"] = record.learning_rate;
  line["samples_per_second"] = record.samples_per_second;
  metrics_file().append(line.dump() + "\n");
}

void RunOutput::log(const Position& position, const std::string& split, const Metrics& metrics) {
  if (!directory_) return;
  Record line = record_at(position, split);
  add_metrics(line, "", metrics);
  metrics_file().append(line.dump() + "\n");
}

void RunOutput::write_summary(const TrainSummary& summary) {
  if (!directory_) return;
  metrics_file().sync();
  const MemoryPlan& memory = summary.memory;
  Record record = {{"version", 1},
                   {"device", summary.device},
                   {"hardware", summary.hardware},
                   {"precision", summary.precision},
                   {"steps", summary.steps},
                   {"skipped_steps", summary.skipped_steps},
                   {"stopped_early", summary.stopped_early},
                   {"train_samples", summary.train_samples},
                   {"train_loss", or_null(summary.train_loss)}};
  add_metrics(record, "val_", summary.val.value_or(Metrics{}));
  add_metrics(record, "test_", summary.test.value_or(Metrics{}));
  record.update({{"samples_per_second", or_null(summary.samples_per_second)},
                 {"steady_samples_per_second", or_null(summary.steady_samples_per_second)},
                 {"seconds_preparing_data", summary.seconds_preparing_data},
                 {"seconds_to_first_step", or_null(summary.seconds_to_first_step)},
                 {"flops_per_sample", summary.flops_per_sample},
                 {"embedding_bytes", memory.table_rows + memory.table_moments},
                 {"parameter_bytes", memory.table_rows + memory.dense_weights},
                 {"optimizer_state_bytes", memory.table_moments + memory.dense_moments},
                 {"activation_bytes", memory.activations},
                 {"planned_bytes", memory.total()},
                 {"peak_host_bytes", peak_host_memory()}});
  write_file_atomically(path_of(kSummaryFile), record.dump(2) + "\n");
  for (const std::string name : {kMetricsFile, kSummaryFile}) {
    std::filesystem::remove(path_of(name + kPrevious));
  }
}

}  // namespace hotrow
