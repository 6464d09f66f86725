#include "train/run_details.h"

#include <nlohmann/json.hpp>

#include "plan/placement_report.h"
#include "spec/options_in_effect.h"
#include "train/run.h"

namespace hotrow {
namespace {

constexpr double kSecondsBetweenDetails = 5;

nlohmann::json bands_of(const std::optional<Metrics>& metrics, const Labels& tasks) {
  nlohmann::json labels = nlohmann::json::array();
  if (!metrics || tasks.size() == 0) return labels;
  for (const Metrics& one : metrics->each_label()) {
    nlohmann::json bands = nlohmann::json::array();
    for (const ScoreBand& band : one.bands)
      bands.push_back({band.rows, band.label_sum, band.prediction_sum});
    nlohmann::ordered_json figures;
    one.add_to(figures);
    labels.push_back({{"label", one.label},
                      {"task", name_of(tasks[std::ssize(labels)].label.kind)},
                      {"figures", figures},
                      {"bands", bands}});
  }
  return labels;
}

nlohmann::json tables_json(const Run& run, const std::string& device) {
  nlohmann::json tables = nlohmann::json::array();
  for (const PlacedTable& placed : list_tables(run.settings.model, run.settings.optimizer,
                                               run.work.model.placement(), device)) {
    tables.push_back({{"feature", placed.table.name},
                      {"rows", placed.table.rows},
                      {"bytes", placed.bytes},
                      {"place", placed.place}});
  }
  return tables;
}

}  // namespace

void RunDetails::gather(const Run& run) {
  memory_ = run.job.value_of_each(run.work.pool.plan(), "the ranks' memory");
  cached_rows_ =
      run.job.value_of_each(run.work.model.placement().cached_rows(), "the ranks' memory");
}

void RunDetails::note_validation(const Metrics& metrics, const Worth& worth) {
  val_ = metrics;
  if (!worth.features.empty()) worth_ = worth;
}

void RunDetails::refresh(const Run& run, const TrainSummary& summary) {
  if (!since_written_ || since_written_->seconds() > kSecondsBetweenDetails ||
      run.console.warnings().size() != warnings_written_) {
    write(run, summary);
  }
}

void RunDetails::end(const Run& run, const TrainSummary& summary, std::string ending) {
  ending_ = std::move(ending);
  write(run, summary);
}

void RunDetails::write(const Run& run, const TrainSummary& summary) {
  since_written_.emplace();
  warnings_written_ = run.console.warnings().size();
  if (!run.settings.output.is_kept() || !run.job.is_leader()) return;
  nlohmann::json ranks = nlohmann::json::array();
  for (size_t rank = 0; const MemoryPlan& plan : memory_) {
    ranks.push_back({{"table_bytes", plan.tables()},
                     {"dense_bytes", plan.dense()},
                     {"batch_bytes", plan.activations + plan.batches},
                     {"cached_rows", cached_rows_[rank++]}});
  }
  nlohmann::json worth = nlohmann::json::array();
  nlohmann::json worth_errors = nlohmann::json::object();
  for (const auto& [name, drop, error] :
       (summary.worth.features.empty() ? worth_ : summary.worth).features) {
    worth.push_back({name, drop});
    worth_errors[name] = error;
  }
  const nlohmann::json details = {
      {"version", 1},
      {"ending", ending_},
      {"hardware", summary.hardware},
      {"precision", summary.precision},
      {"options", options_in_effect(run.settings, run.job.ranks())},
      {"ranks", ranks},
      {"tables", tables_json(run, summary.device)},
      {"step_seconds", run.profile.seconds_per_step()},
      {"val_bands", bands_of(summary.val ? summary.val : val_, run.labels())},
      {"test_bands", bands_of(summary.test, run.labels())},
      {"worth_metric", run.labels().score_name()},
      {"feature_worth", worth},
      {"feature_worth_error", worth_errors},
      {"warnings", summary.warnings.empty() ? run.console.warnings() : summary.warnings}};
  run.output.write_details(to_json_text(details) + "\n");
}

}  // namespace hotrow
