#include "report/summary.h"

#include <nlohmann/json.hpp>

#include "base/host_memory.h"

namespace hotrow {
namespace {

using Record = nlohmann::ordered_json;

Record or_null(const std::optional<double>& figure) {
  return figure ? Record(*figure) : Record();
}

void add_metrics(Record& record, const std::string& prefix, const Metrics& metrics) {
  record[prefix + "auroc"] = or_null(metrics.auroc);
  record[prefix + "logloss"] = or_null(metrics.logloss);
  record[prefix + "normalized_entropy"] = or_null(metrics.normalized_entropy);
  record[prefix + "calibration"] = or_null(metrics.calibration);
  record[prefix + "samples"] = metrics.samples;
  if (metrics.weighted_logloss) {
    record[prefix + "weighted_auroc"] = or_null(metrics.weighted_auroc);
    record[prefix + "weighted_logloss"] = *metrics.weighted_logloss;
  }
  if (metrics.groups) {
    record[prefix + "grouped_auroc"] = or_null(metrics.grouped_auroc);
    record[prefix + "groups"] = *metrics.groups;
  }
  for (const Metrics& one : metrics.labels)
    add_metrics(record[prefix + "labels"][one.label], "", one);
}

void add_worth(Record& record, const Worth& worth) {
  Record features, errors;
  for (const auto& [name, drop, error] : worth.features) {
    features[name] = drop;
    errors[name] = error;
  }
  record["feature_worth"] = features;
  record["feature_worth_error"] = errors;
  record["feature_worth_samples"] = worth.feature_samples;
  record["ids_worth"] = or_null(worth.ids);
  record["ids_worth_error"] = worth.ids ? Record(worth.ids_error) : Record();
}

Record spill_record(const SpillFigures& spill) {
  return {{"resident_rows", spill.resident_rows}, {"touched_rows", spill.touched_rows},
          {"used_rows", spill.used_rows},         {"fetched_rows", spill.fetched_rows},
          {"written_rows", spill.written_rows},   {"late_batches", spill.late_batches},
          {"store_bytes", spill.store_bytes}};
}

Record record_at(const Position& position, const std::string& split) {
  return {{"split", split}, {"step", position.step}, {"epoch", position.epoch}};
}

}  // namespace

std::string metrics_to_text(const Metrics& metrics) {
  Record record;
  add_metrics(record, "", metrics);
  return record.dump(2) + "\n";
}

std::string evaluation_to_text(const Position& position, const std::string& split,
                               const Metrics& metrics) {
  return evaluation_line(position, split, metrics).dump() + "\n";
}

Record training_line(const Position& position, const TrainingRecord& record) {
  Record line = record_at(position, "train");
  line["loss"] = record.loss;
  line["learning_rate"] = record.learning_rate;
  line["samples_per_second"] = record.samples_per_second;
  return line;
}

Record evaluation_line(const Position& position, const std::string& split, const Metrics& metrics,
                       const Worth& worth) {
  Record line = record_at(position, split);
  add_metrics(line, "", metrics);
  if (worth.ids || !worth.features.empty()) add_worth(line, worth);
  return line;
}

std::string summary_to_text(const TrainSummary& summary) {
  const MemoryPlan& memory = summary.memory;
  Record record = {{"version", 1},
                   {"device", summary.device},
                   {"hardware", summary.hardware},
                   {"precision", summary.precision},
                   {"ranks", summary.ranks},
                   {"steps", summary.steps},
                   {"skipped_steps", summary.skipped_steps},
                   {"stopped_early", summary.stopped_early},
                   {"best_epoch", summary.best_epoch ? Record(*summary.best_epoch) : Record()},
                   {"train_samples", summary.train_samples},
                   {"train_loss", or_null(summary.train_loss)}};
  add_metrics(record, "val_", summary.val.value_or(Metrics{}));
  add_metrics(record, "test_", summary.test.value_or(Metrics{}));
  record.update({{"samples_per_second", or_null(summary.samples_per_second)},
                 {"steady_samples_per_second", or_null(summary.steady_samples_per_second)},
                 {"seconds_preparing_data", summary.seconds_preparing_data},
                 {"seconds_to_first_step", or_null(summary.seconds_to_first_step)},
                 {"exchanged_bytes_per_sample", or_null(summary.exchanged_bytes_per_sample)},
                 {"flops_per_sample", summary.flops_per_sample},
                 {"embedding_bytes", memory.table_rows + memory.table_moments},
                 {"parameter_bytes", memory.table_rows + memory.dense_weights},
                 {"optimizer_state_bytes", memory.table_moments + memory.dense_moments},
                 {"dense_bytes_per_rank", memory.dense() / summary.ranks},
                 {"activation_bytes", memory.activations},
                 {"planned_bytes", memory.total()},
                 {"peak_host_bytes", peak_host_memory()},
                 {"optimizer", summary.optimizer},
                 {"embedding_dtype", summary.embedding_dtype},
                 {"table_rows", summary.table_rows},
                 {"spill", summary.spill ? spill_record(*summary.spill) : Record()}});
  add_worth(record, summary.worth);
  record["warnings"] = summary.warnings;
  return record.dump(2) + "\n";
}

}  // namespace hotrow
