#include "report/summary.h"

#include <nlohmann/json.hpp>

#include "base/host_memory.h"
#include "dist/job.h"

namespace hotrow {
namespace {

using Record = nlohmann::ordered_json;

Record or_null(const std::optional<double>& figure) {
  return figure ? Record(*figure) : Record();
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
  metrics.add_to(line);
  if (worth.ids || !worth.features.empty()) add_worth(line, worth);
  return line;
}

std::string summary_to_text(const TrainSummary& summary, const Labels& labels) {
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
  Job alone;
  const Metrics unmeasured = LabelTallies(labels).metrics(alone);
  summary.val.value_or(unmeasured).add_to(record, "val_");
  summary.test.value_or(unmeasured).add_to(record, "test_");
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
  record["worth_metric"] = labels.score_name();
  record["id_statistics_bytes"] = summary.statistics_bytes;
  for (const Trial& trial : summary.trials) {
    Record& entry = record["trials"].emplace_back(trial.settings);
    entry.update({{"epochs", trial.epochs},
                  {"seconds", trial.seconds},
                  {"score", trial.score},
                  {"is_member", trial.is_member}});
  }
  if (summary.start_val) {
    summary.start_val->add_to(record, "start_val_");
    record["kept_starting_model"] = summary.kept_start;
  }
  record["warnings"] = summary.warnings;
  return record.dump(2) + "\n";
}

}  // namespace hotrow
