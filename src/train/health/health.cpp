#include "train/health/health.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "train/health/id_checks.h"
#include "train/health/shuffled_rows.h"

namespace hotrow {
namespace {

constexpr int64_t kCheckedTrainingRows = 65536;
constexpr int64_t kCheckedOtherRows = 32768;
/// Shuffling all ids costs a sound click model ten times this or more.
constexpr double kWorthlessIds = 0.01;
/// Or this share of what the score lacks, if that is less.
constexpr double kWorthlessShare = 0.04;

/// Each window's end waits for the device, so a long run has long ones.
int64_t steps_in_loss_window(const Run& run) {
  return std::max(std::clamp<int64_t>(fewest_steps(run) / 200, 20, 200),
                  ceil_div(1024, run.settings.global_batch));
}

int64_t step_of_first_validation(const Run& run) {
  const int64_t batches = run.settings.epochs == 0 ? 0 : run.inputs.train.batches();
  const int64_t frequency = run.settings.loop.validation_frequency;
  return frequency > 0 ? std::min(frequency, batches) : batches;
}

/// A few categories beside a table's numbers may well say nothing.
bool relies_on_ids(const Run& run) {
  constexpr int64_t kManyIds = 1000;
  if (!run.inputs.columns) return true;
  int64_t rows = 0;
  for (const int64_t table : all_ids(run.inputs.columns->schema()).sparse)
    rows += run.ids.table_rows()[table];
  return rows >= kManyIds;
}

}  // namespace

Health::Health(const Run& run)
    : run_(run),
      checks_(run.settings.checks_health && !run.settings.data.is_random()),
      window_steps_(steps_in_loss_window(run)),
      first_validation_step_(step_of_first_validation(run)) {
  if (run.resumed != nullptr) watched_ = run.resumed->step;
  const LoopSettings& loop = run.settings.loop;
  const bool validates = loop.evaluate_on_epoch_end || loop.validation_frequency > 0;
  const bool is_measurable = fewest_steps(run) > 0 ? validates : run.settings.has_first_weights;
  if (!checks_ || !is_measurable || !run.settings.output.feature_worth) return;
  worth_rows_ = WorthRows::affordable(run, fewest_steps(run) >= step_for_ids(true));

  constexpr int64_t kLatestCheckStep = 1000;
  const int64_t due = step_for_ids(!rate_cause().empty());
  const int64_t step = std::max(due, std::min(fewest_steps(run) / 20, kLatestCheckStep));
  const bool is_validated = due <= first_validation_step_ && first_validation_step_ <= step;
  // Near the end it would save little time.
  if (worth_rows_.for_ids > 0 && !is_validated && 2 * step <= fewest_steps(run))
    ids_check_step_ = step;
}

bool Health::warn_if(const std::string& warning) {
  if (!warning.empty()) run_.console.warn(warning);
  return !warning.empty();
}

bool Health::warn_if(const Warnings& warnings) {
  for (const std::string& warning : warnings) run_.console.warn(warning);
  return !warnings.empty();
}

void Health::check_data() {
  const Inputs& inputs = run_.inputs;
  if (std::exchange(has_checked_data_, true) || !checks_ || !run_.job.is_leader() ||
      fewest_steps(run_) == 0)
    return;
  const Dataset& data = *inputs.train.data;
  // A pass that is cut short still shuffles all rows.
  const std::optional<RowSample> train = RowSample::draw(
      data, run_.settings.shuffle ? data.rows() : inputs.train.rows, kCheckedTrainingRows);
  if (!train) return;
  const Labels& labels = run_.labels();
  const double kept = run_.settings.data.undersampling_rate;
  const BaseLosses losses = base_losses(labels, *train, kept);
  loss_watch_.emplace(losses.constant, losses.untrained, run_.settings.schedule.warmup_steps);
  folds_ids_ = warn_if(check_folding(*train, data.rows(), data.schema(), run_.ids));
  if (inputs.columns) has_leak_ = warn_if(check_leaks(labels, *train, data.schema()));
  for (const Pass* pass : {&inputs.val, &inputs.test}) {
    if (pass->rows == 0) continue;
    const auto other = RowSample::draw(*pass->data, pass->rows, kCheckedOtherRows);
    if (!other) continue;
    const std::string split = pass == &inputs.val ? "validation" : "test";
    const bool rates_differ = warn_if(compare_labels(labels, *train, kept, *other, split));
    explains_loss_ |= rates_differ && pass == &inputs.val;
    // A fault of validation is most likely the test set's too.
    if (splits_disagree_) continue;
    const SplitAgreement found =
        check_split_agreement(*train, *other, split, data.schema(), run_.ids);
    const bool are_unseen = warn_if(found.unseen);
    splits_disagree_ = (warn_if(found.renumbered) || are_unseen) && pass == &inputs.val;
  }
}

void Health::watch_loss(const StepState& state) {
  if (!loss_watch_ || state.samples == watched_.samples) return;
  const int64_t samples = state.samples - watched_.samples;
  const LossWatch::Window window{state.step, state.step - watched_.step, samples,
                                 (state.loss_sum - watched_.loss_sum) / samples};
  watched_ = state;
  const std::string rate = fmt::format("{:g} with {}", run_.settings.schedule.at(state.step),
                                       name_of(run_.settings.optimizer.kind));
  const auto warning = loss_watch_->judge(window, rate);
  if (warning) run_.console.warn(*warning);
  explains_loss_ |= warning.has_value();
}

int Health::check_ids(int64_t step) {
  const MeasuredWorth measured = measure_worth(run_, {.for_ids = worth_rows_.for_ids});
  judge_ids(measured.worth, step, false);
  return measured.stop_signal;
}

MeasuredWorth Health::after_validation(int64_t step) {
  has_validated_again_ = step != first_validation_step_;
  if (has_validated_again_) return {};
  WorthRows rows = worth_rows_;
  if (step == fewest_steps(run_)) rows = rows.at_end();
  MeasuredWorth measured = measure_worth(run_, rows);
  if (measured.stop_signal != 0) return measured;
  if (rows.for_features == rows.for_final_features) first_worth_ = measured.worth;
  print_worth(measured.worth, run_.labels(), run_.console);
  judge_ids(measured.worth, step, false);
  return measured;
}

Worth Health::at_end(int64_t step) {
  const bool is_known = first_worth_ && step == first_validation_step_;
  auto [worth, signal] =
      is_known ? MeasuredWorth{*first_worth_} : measure_worth(run_, worth_rows_.at_end());
  if (signal != 0)
    run_.console.say("Note: a signal interrupted the measurement of feature importance.");
  if (!is_known || has_validated_again_) print_worth(worth, run_.labels(), run_.console);
  if (worth_rows_.is_run_too_short)
    run_.console.say(
        "Note: the run is too short to measure the importance of each feature in so large a "
        "model.");
  judge_ids(worth, step, true);
  return worth;
}

void Health::judge_result(int64_t step, const Metrics& val, const Worth& worth) {
  // Only rank 0 has looked at the data, and only in a run that trains.
  if (!loss_watch_) return;
  const Worth::Feature best = worth.features.empty() ? Worth::Feature{} : worth.features.front();
  if (!has_leak_) warn_if(check_perfection(run_.labels(), val, best.name, best.drop));
  const bool is_warming_up = run_.settings.schedule.warmup_steps > step / 2;
  if (explains_loss_ || splits_disagree_ || is_warming_up) return;
  warn_if(check_fit(run_.labels(), val));
}

/// From when on ids should be worth something. A slow start is no fault unless something explains
/// it.
int64_t Health::step_for_ids(bool has_cause) const {
  const int64_t steps = has_cause ? 100 : 1000;
  const int64_t samples = has_cause ? 10'000 : 1'000'000;
  return run_.settings.schedule.warmup_steps +
         std::max(steps, ceil_div(samples, run_.settings.global_batch));
}

std::string Health::rate_cause() const {
  const double rate = run_.settings.schedule.rate;
  const OptimizerKind kind = run_.settings.optimizer.kind;
  if (kind == OptimizerKind::kSgd && rate < 0.1) {
    return fmt::format(
        "the learning rate {:g} suits Adagrad, but the optimiser is SGD, which hardly changes the "
        "embeddings at that learning rate (add --adagrad)",
        rate);
  }
  if (rate >= (kind == OptimizerKind::kAdam ? 1e-5 : 1e-4)) return "";
  return fmt::format("the learning rate {:g} is very low for {} (raise --learning_rate)", rate,
                     name_of(kind));
}

std::vector<std::string> Health::supported_causes() const {
  std::vector<std::string> causes;
  if (splits_disagree_) causes.emplace_back("the splits' ids do not match (see above)");
  if (folds_ids_) causes.emplace_back("many ids share embedding rows (see above)");
  if (std::string cause = rate_cause(); !cause.empty()) {
    causes.push_back(std::move(cause));
  } else if (loss_watch_ && loss_watch_->has_spiked() && relies_on_ids(run_)) {
    causes.emplace_back(
        "the loss shot up, which can leave the layers dead (lower --learning_rate)");
  }
  return causes;
}

void Health::judge_ids(const Worth& worth, int64_t step, bool is_final) {
  const double worthless = std::min(kWorthlessIds, kWorthlessShare * (1 - worth.score));
  if (!worth.ids || has_warned_of_ids_ || *worth.ids + 2 * worth.ids_error >= worthless) return;
  std::vector<std::string> causes = supported_causes();
  if (worth.is_constant)
    causes = {"all rows get one score, so the layers are dead (lower --learning_rate)"};
  if (step < step_for_ids(is_final || !causes.empty()) || (causes.empty() && !relies_on_ids(run_)))
    return;
  has_warned_of_ids_ = true;
  explains_loss_ |= !rate_cause().empty();
  std::vector<std::string> others;
  if (rate_cause().empty()) {
    if (run_.settings.optimizer.kind == OptimizerKind::kSgd)
      others.emplace_back(
          "SGD, which trains embeddings slowly (try --adagrad --learning_rate 0.01)");
    others.emplace_back("a learning rate that is too low or too high");
  }
  if (!folds_ids_ && !run_.ids.has_vocabularies())
    others.emplace_back("embedding tables too small for their ids");
  if (!splits_disagree_) others.emplace_back("splits that were numbered separately");
  others.emplace_back("ids that say nothing of the label");
  const std::string likely =
      causes.empty() ? "" : fmt::format("Likely: {}. ", fmt::join(causes, "; "));
  run_.console.warn(
      fmt::format("the model has learned nothing from the ids after {} steps: shuffling them all "
                  "costs {:.4f} of {}. {}{}: {}.",
                  format_count(step), *worth.ids, run_.labels().score_name(), likely,
                  causes.empty() ? "Possible causes" : "Also possible", fmt::join(others, "; ")));
}

}  // namespace hotrow
