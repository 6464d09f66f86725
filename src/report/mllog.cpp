#include "report/mllog.h"

#include <chrono>
#include <nlohmann/json.hpp>

namespace hotrow {
namespace {

constexpr const char* kPointEvent = "POINT_IN_TIME";
constexpr const char* kStartEvent = "INTERVAL_START";
constexpr const char* kEndEvent = "INTERVAL_END";

/// With Python's spaces, since scripts search these lines as text.
std::string event_line(const char* type, const char* key, const nlohmann::json& value = {},
                       const nlohmann::json& metadata = nlohmann::json::object()) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  std::string more;
  for (const auto& [name, item] : metadata.items())
    more += fmt::format(R"(, "{}": {})", name, item.dump());
  return fmt::format(
      R"(:::MLLOG {{"namespace": "", "time_ms": {}, "event_type": "{}", "key": "{}", "value": {}, )"
      R"("metadata": {{"file": "hotrow", "lineno": 0{}}}}})",
      std::chrono::duration_cast<std::chrono::milliseconds>(now).count(), type, key, value.dump(),
      more);
}

}  // namespace

Mllog::Mllog(Console& console) : console_(console) {
  const bool is_muted = std::exchange(console.is_muted, false);
  point("cache_clear", true);
  console.record(event_line(kStartEvent, "init_start"));
  console.is_muted = is_muted;
}

void Mllog::point(const char* key, const nlohmann::json& value) {
  console_.record(event_line(kPointEvent, key, value));
}

void Mllog::start_run(const Settings& settings) {
  point("submission_benchmark", "dlrm_dcnv2");
  point("submission_org", "hotrow");
  point("submission_division", "closed");
  point("submission_status", "onprem");
  point("submission_platform", "hotrow");
  point("global_batch_size", settings.global_batch);
  point("gradient_accumulation_steps", 1);
  point("seed", settings.loop.seed);
  point("opt_name", name_of(settings.optimizer.kind));
  point("opt_base_learning_rate", settings.schedule.rate);
  point("opt_adagrad_learning_rate_decay", 0);
  point("opt_weight_decay", 0);
  point("opt_adagrad_initial_accumulator_value", 0);
  point("opt_adagrad_epsilon", settings.given_epsilon.value_or(1e-8));
  point("opt_learning_rate_warmup_steps", settings.schedule.warmup_steps);
  point("opt_learning_rate_decay_start_step", settings.schedule.decay_start);
  point("opt_learning_rate_decay_steps", settings.schedule.decay_steps);
  // The reference too logs this stop as a start.
  console_.record(event_line(kStartEvent, "init_stop"));
  console_.record(event_line(kStartEvent, "run_start"));
}

void Mllog::count_training_rows(int64_t rows) {
  point("train_samples", rows);
}

void Mllog::start_epoch(int64_t epochs) {
  console_.record(event_line(kStartEvent, "epoch_start", {}, {{"epoch_num", epochs}}));
}

void Mllog::end_epoch(int64_t epochs) {
  console_.record(event_line(kEndEvent, "epoch_stop", {}, {{"epoch_num", epochs}}));
}

void Mllog::start_validation(double epochs) {
  console_.record(event_line(kStartEvent, "eval_start", {}, {{"epoch_num", epochs}}));
}

void Mllog::end_validation(double epochs, std::optional<double> auroc, int64_t rows) {
  const nlohmann::json when = {{"epoch_num", epochs}};
  if (auroc) console_.record(event_line(kPointEvent, "eval_accuracy", *auroc, when));
  console_.record(event_line(kEndEvent, "eval_stop", {}, when));
  if (!std::exchange(has_counted_validation_, true)) point("eval_samples", rows);
}

void Mllog::end_run(double epochs, bool has_reached_target) {
  if (std::exchange(has_ended_, true)) return;
  console_.record(
      event_line(kEndEvent, "run_stop", {},
                 {{"status", has_reached_target ? "success" : "aborted"}, {"epoch_num", epochs}}));
}

}  // namespace hotrow
