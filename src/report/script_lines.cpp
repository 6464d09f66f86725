#include "report/script_lines.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "report/mllog.h"
#include "spec/options_in_effect.h"
#include "task/binary/auc.h"

namespace hotrow {
namespace {

std::string python_literal(const nlohmann::json& value) {
  if (value.is_boolean()) return value ? "True" : "False";
  std::string text = to_json_text(value);
  if (value.is_array()) return absl::StrReplaceAll(text, {{",", ", "}});
  if (!value.is_string()) return text;
  return "'" + absl::StrReplaceAll(text.substr(1, text.size() - 2), {{"'", "\\'"}}) + "'";
}

std::vector<std::string> python_items(const nlohmann::json& object, const char* format) {
  std::vector<std::string> items;
  for (const auto& [name, value] : object.items())
    items.push_back(fmt::format(fmt::runtime(format), name, python_literal(value)));
  return items;
}

/// Those of Meta's, MLCommons' and AMD's dlrm_main.py together.
class DlrmMainLines final : public ScriptLines {
 public:
  explicit DlrmMainLines(Console& console) : console_(console), events_(console) {}

  bool follows_each_step() const override { return true; }

  void before_data(const Settings& settings, int ranks) override {
    const RateSchedule& rate = settings.schedule;
    console_.record(fmt::format(
        "PARAMS: (lr, batch_size, warmup_steps, decay_start, decay_steps): ({}, {}, {}, {}, {})",
        python_literal(rate.rate), settings.global_batch / ranks, rate.warmup_steps,
        rate.decay_start, rate.decay_steps));
    const auto items = python_items(options_in_effect(settings, ranks), "'{}': {}");
    console_.record(fmt::format("{{{}}}", fmt::join(items, ",\n ")));
    events_.start_run(settings);
  }
  void before_training(int64_t rows) override { events_.count_training_rows(rows); }
  void before_epoch(int64_t epochs) override { events_.start_epoch(epochs); }
  void after_step(double loss) override {
    console_.record(fmt::format(" Mean loss: {:.8f}", loss));
  }
  void before_validation(double epochs, int64_t steps_in_epoch) override {
    if (steps_in_epoch > 0) console_.say("Total number of iterations: {}", steps_in_epoch);
    events_.start_validation(epochs);
  }
  void after_validation(double epochs, const Metrics& metrics) override {
    events_.end_validation(epochs, metrics[kAuroc], metrics.samples);
  }
  void reached_target(double epochs) override { events_.end_run(epochs, true); }
  void after_epoch(int64_t epochs_before) override { events_.end_epoch(epochs_before); }
  void after_training(double epochs) override { events_.end_run(epochs, false); }

 private:
  Console& console_;
  Mllog events_;
};

/// Those of TorchRec's train_torchrec.py.
class NvtLines final : public ScriptLines {
 public:
  explicit NvtLines(Console& console) : console_(console) {}

  void before_data(const Settings& settings, int ranks) override {
    const auto items = python_items(options_in_effect(settings, ranks), "{}={}");
    console_.say("Running with args Namespace({})", fmt::join(items, ", "));
  }
  void before_epoch(int64_t epochs) override { console_.say("starting the {} epoch now", epochs); }
  void throughput(int64_t step, int64_t samples, double overall, double recent) override {
    console_.say(
        "step {0}\nthroughput {{'{1}total_examples': tensor({2}), '{1}lifetime_throughput': "
        "tensor({3:.4f}), '{1}window_throughput': tensor({4:.4f})}}",
        step, "throughput-throughput|", samples, overall, recent);
  }
  void after_steps(double seconds) override {
    console_.say("Reached stop iteration\nthis epoch training takes {}", python_literal(seconds));
  }
  void before_validation(double /*epochs*/, int64_t steps_in_epoch) override {
    is_within_epoch_ = steps_in_epoch > 0;
  }
  void after_validation(double /*epochs*/, const Metrics& metrics) override {
    if (metrics[kAuroc]) console_.say("AUROC over validation set: {:#}.", *metrics[kAuroc]);
    print("validation", metrics, is_within_epoch_ ? "" : " over validation set");
  }
  void after_test(const Metrics& metrics) override { print("test", metrics, " over test set"); }

 private:
  void print(const char* split, const Metrics& metrics, const char* loss_title) {
    if (!metrics[kAccuracy] || !metrics[kLogLoss]) return;
    console_.say("Accuracy over {} set: {:#}.", split, metrics[kAccuracy].value());
    console_.say("binary cross entropy loss{} tensor({:.4f})", loss_title,
                 metrics[kLogLoss].value());
  }

  Console& console_;
  bool is_within_epoch_ = false;
};

}  // namespace

std::unique_ptr<ScriptLines> ScriptLines::of(const std::optional<Preset>& preset,
                                             Console& console) {
  if (!preset) return std::make_unique<ScriptLines>();
  if (preset == Preset::kNvt) return std::make_unique<NvtLines>(console);
  return std::make_unique<DlrmMainLines>(console);
}

}  // namespace hotrow
