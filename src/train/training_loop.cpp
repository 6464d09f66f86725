#include "train/training_loop.h"

#include <absl/strings/ascii.h>

#include <bit>
#include <cmath>

#include "base/text.h"
#include "plan/placement_report.h"
#include "report/diagnostics.h"
#include "train/evaluation.h"
#include "train/health/health.h"
#include "train/resuming.h"

namespace hotrow {
namespace {

/// The first steps choose kernels and touch pages, each with one of the two batch buffers.
constexpr int64_t kWarmUpSteps = 2;
/// Reading the loss waits for the device, so it is not done on every step.
constexpr double kSecondsBetweenChecks = 0.1;
constexpr int64_t kStepsBetweenDeadlineChecks = 16;
constexpr int64_t kRecordsPerEpoch = 100;
constexpr int64_t kFirstEarlyRecord = 128;

/// Totals at some moment. Two of them give the means between.
struct Reading {
  double seconds = 0;  ///< Of training alone.
  int64_t samples = 0;
  double loss_sum = 0;

  double loss_since(const Reading& then) const {
    return (loss_sum - then.loss_sum) / (samples - then.samples);
  }
  double rate_since(const Reading& then) const {
    return (samples - then.samples) / (seconds - then.seconds);
  }
  std::string describe_since(const Reading& then) const {
    return fmt::format("loss {:.4f}, {} samples/s", loss_since(then),
                       format_count(std::llround(rate_since(then))));
  }
};

bool is_multiple(int64_t count, int64_t interval) {
  return interval > 0 && count % interval == 0;
}

class TrainingLoop : private Run {
 public:
  TrainingLoop(const Run& run, BestEpoch* best, TrainSummary& summary)
      : Run(run),
        best_(best),
        summary_(summary),
        stream_(*work.stream),
        batches_(inputs.train.batches()),
        health_(run) {
    if (settings.output.collect_multi_hot_stats) row_counts_.emplace(settings.model.embedding);
    if (settings.output.is_kept())
      checkpoints_.emplace(*settings.output.directory, settings.output.checkpoints_kept, job);
    job.now_doing("training", Progress::kSteps);
  }

  void run() {
    if (resumed != nullptr) {
      for (const std::string& warning : resumed->warnings) console.warn(warning);
      state_ = resumed->step;
      step_ = first_step_ = state_.step;
      latest_ = origin_ = recorded_ = printed_ = {0, state_.samples, state_.loss_sum};
    } else if (checkpoints_) {
      checkpoints_->set_aside();
    }
    for (epoch_ = resumed != nullptr ? resumed->epoch : 0; epoch_ < settings.epochs && batches_ > 0;
         ++epoch_) {
      script.before_epoch(epoch_);
      run_epoch();
      if (settings.loop.evaluate_on_epoch_end && summary_.stop_signal == 0) validate();
      script.after_epoch(epoch_);
      if (is_stopping() || !is_improving() || is_out_of_time_ || epoch_ + 1 == settings.epochs)
        break;
    }
    if (step_ == first_step_ && summary_.stop_signal == 0 &&
        (step_ == 0 || settings.loop.evaluate_on_epoch_end))
      validate();
    job.now_doing("training");
    script.after_training(position().epoch);
    // A run that has checkpoints ends with one, so that --resume never goes back behind its model.
    if (summary_.stop_signal != 0 || settings.output.checkpoint_every > 0 || resumed != nullptr) {
      save_checkpoint();
    }
    if (row_counts_) row_counts_->save(settings.model, job.rank(), output);
    summarize();
    if (best_ != nullptr && !is_stopping()) best_->restore(epoch_ + 1, summary_);
    if (summary_.stop_signal == 0) check_final_weights();
    summary_.warnings = console.take_warnings();
  }

 private:
  /// A signal that comes now is left for the end of the run, so that the model is still saved.
  void check_final_weights() {
    health_.check_data();
    health_.watch_loss(state_);
    summary_.worth =
        health_.at_end(summary_.best_epoch ? (*summary_.best_epoch + 1) * batches_ : step_);
    if (summary_.val) health_.judge_result(step_, *summary_.val, summary_.worth);
  }

  bool is_stopping() const { return summary_.stopped_early || summary_.stop_signal != 0; }
  int64_t steps_taken() const { return step_ - first_step_; }

  double rate_at(int64_t step) const { return std::ldexp(settings.schedule.at(step), -halvings_); }

  /// After an epoch's validation.
  bool is_improving() {
    if (best_ == nullptr || !summary_.val) return true;
    summary_.steps = step_;
    pause([&] { best_->offer(epoch_ + 1, summary_); });
    return !best_->is_out_of_patience(epoch_ + 1, *summary_.val);
  }

  void run_epoch() {
    const bool goes_on = resumed != nullptr && resumed->epoch == epoch_;
    if (best_ != nullptr && best_->halvings(epoch_) > halvings_) {
      halvings_ = best_->halvings(epoch_);
      console.say("Validation has stalled, so the learning rate is now {:g}.", rate_at(step_ + 1));
    }
    Pass pass = inputs.train;
    pass.steps_before = epoch_ * batches_;
    pass.first_batch = done_ = goes_on ? resumed->steps_in_epoch : 0;
    epoch_start_ =
        goes_on ? Reading{0, resumed->samples_before_epoch, resumed->loss_before_epoch} : latest_;
    Loader loader(job, work.training_batches, stream_, ids, pass,
                  RowOrder(pass.data->rows(), settings.shuffle, settings.loop.seed, epoch_), true);
    job.guard([&] { take_steps(loader); });
    summary_.train_loss = latest_.loss_since(epoch_start_);
  }

  void take_steps(Loader& loader) {
    ProgressBar bar(console, fmt::format("Epoch {}", epoch_));
    bar.start_at(done_);
    if (script.follows_each_step()) bar.draw_as_tqdm();
    const Reading start = latest_;
    Reading shown = start;
    // A checkpoint comes before its step's validation, so a resumed run starts with that.
    if (done_ > 0 && is_multiple(done_, settings.loop.validation_frequency))
      bar.discount(validate());
    while (done_ < batches_ && !is_stopping() && !is_out_of_time_) {
      take_step(loader, done_++);
      check_deadline();
      average_weights();
      report(done_);
      bar.discount(check_health());
      details.refresh(*this, summary_);
      if (bar.is_due()) {
        read();
        bar.show(done_, batches_, latest_.describe_since(shown));
        shown = latest_;
      }
      if (is_multiple(step_, settings.output.checkpoint_every)) bar.discount(save_checkpoint());
      if (is_multiple(done_, settings.loop.validation_frequency) && !is_stopping())
        bar.discount(validate());
    }
    read();
    if (latest_.samples > start.samples) bar.finish(done_, batches_, latest_.describe_since(start));
    console.say("Total number of iterations: {}", done_);
    script.after_steps(latest_.seconds - start.seconds);
  }

  /// Unless this step has one. Returns the seconds that it took.
  double save_checkpoint() {
    if (!checkpoints_ || steps_taken() == 0 || std::exchange(checkpointed_, step_) == step_)
      return 0;
    double taken = 0;
    if (!described_)
      taken = pause([&] { described_ = describe_run(*this, summary_.stop_signal != 0); });
    TrainingState state = *described_;
    state.step = read();
    state.warnings = console.warnings();
    state.epoch = epoch_;
    state.steps_in_epoch = done_;
    state.samples_before_epoch = epoch_start_.samples;
    state.loss_before_epoch = epoch_start_.loss_sum;
    state.metrics_bytes = summary_.val ? metrics_before_validation_ : output.settle_metrics();
    summary_.steps = step_;
    return taken + pause([&] {
             const Path path = checkpoints_->save(work.model, stream_, ids, extras_of(*this),
                                                  describe_training(*this, summary_), state,
                                                  best_ != nullptr ? best_->directory() : Path());
             console.say("Saved a checkpoint to {}", path.native());
           });
  }

  /// Does something other than training, which then counts for neither time nor traffic.
  double pause(absl::FunctionRef<void()> other_work) {
    read();
    const Stopwatch watch;
    const int64_t sent = collective_bytes();
    job.now_doing("training");
    other_work();
    other_bytes_ += collective_bytes() - sent;
    job.now_doing("training", Progress::kSteps);
    const double taken = watch.seconds();
    paused_ += taken;
    return taken;
  }

  int64_t collective_bytes() const {
    const Collectives* collectives = work.model.placement().collectives;
    return collectives == nullptr ? 0 : collectives->bytes_sent();
  }

  /// A profiled step waits for each operation, which costs a CPU next to nothing, and a GPU much.
  bool is_profiled() const {
    if (settings.output.profile) return steps_taken() > kWarmUpSteps;
    return settings.output.is_kept() &&
           is_multiple(steps_taken(), summary_.device == "cpu" ? 8 : 256);
  }

  void take_step(Loader& loader, int64_t number_in_epoch) {
    const double rate = rate_at(++step_);
    if (step_ == settings.schedule.change_step) {
      console.say("Changing learning rate to: {:#}", settings.schedule.changed_rate);
    }
    // One line for the tables and one for the dense layers, as dlrm_main.py prints them.
    for (int group = 0; group < 2 && settings.output.print_lr; ++group) {
      console.say("lr: {} {} {:.6f}", number_in_epoch, group, rate);
    }

    profile.recording = is_profiled();
    if (profile.recording) stream_.wait();
    const Stopwatch waiting;
    const LoadedBatch& batch = *loader.next();
    if (profile.recording) profile.add("waiting for data", waiting.seconds());
    const Collectives* collectives =
        profile.recording ? work.model.placement().collectives : nullptr;
    const double waited = collectives != nullptr ? collectives->seconds_waited() : 0;
    work.model.train(stream_, batch.device, static_cast<float>(rate));
    if (collectives != nullptr)
      profile.add("waiting for other ranks", collectives->seconds_waited() - waited);
    if (profile.recording) profile.end_step(waiting.seconds());
    for (const std::string& note : stream_.take_notes()) console.say("Note: {}", note);
    summary_.val.reset();
    summary_.stop_signal = console.stop_signal(batch.stop_signal);
    if (row_counts_) row_counts_->add(batch.host);
  }

  void check_deadline() {
    if (!deadline || step_ % kStepsBetweenDeadlineChecks != 0) return;
    is_out_of_time_ = job.leader_says(since_start.seconds() >= *deadline, "the time budget");
    if (is_out_of_time_) console.say("Stopping after step {}: --time_budget is used up.", step_);
  }

  /// An epoch ends with the averages as its weights, and the next goes on from those.
  void average_weights() {
    if (!settings.averages_weights) return;
    const DenseParameters& dense = work.model.dense();
    const bool is_last = done_ == batches_ || is_out_of_time_;
    // The average reaches back half an epoch, and less while the weights still move fast.
    const double reach = std::min(0.5 * batches_, 0.1 * step_);
    const int64_t interval = std::clamp<int64_t>(batches_ / 32, 1, 8);
    if (is_last || step_ % interval == 0)
      dense.average(stream_, static_cast<float>(std::min(1.0, interval / reach)));
    if (is_last) dense.adopt_averages(stream_);
  }

  bool is_recorded(int64_t done) const {
    const int64_t interval = ceil_div(batches_, kRecordsPerEpoch);
    // A hundredth of a long epoch may take hours.
    const bool is_early =
        step_ >= kFirstEarlyRecord && step_ < interval && std::has_single_bit<uint64_t>(step_);
    return is_early || done == batches_ || is_multiple(done, interval);
  }

  /// Everything that is due after `done` steps of the epoch.
  void report(int64_t done) {
    if (script.follows_each_step()) {
      const Reading before = latest_;
      read();
      script.after_step(latest_.loss_since(before));
    }
    if (steps_taken() <= kWarmUpSteps || seconds() - latest_.seconds >= kSecondsBetweenChecks)
      read();
    if (steps_taken() == 1) {
      summary_.seconds_to_first_step = since_start.seconds() - summary_.seconds_preparing_data;
    }
    if (steps_taken() == kWarmUpSteps) warm_ = latest_;
    if (settings.output.log_params && !logged_parameters_ && resumed == nullptr &&
        read().updates > 0) {
      logged_parameters_ = true;
      pause([&] { log_parameters(work.model, stream_, state_.gradient_scale, output, console); });
    }
    if (is_multiple(done, settings.output.throughput_frequency)) {
      read();
      console.say("step {}: throughput {:.0f} samples/s, {:.0f} over the run", step_,
                  latest_.rate_since(printed_), latest_.rate_since(origin_));
      script.throughput(step_, latest_.samples, latest_.rate_since(origin_),
                        latest_.rate_since(printed_));
      printed_ = latest_;
    }
    if (settings.output.directory && is_recorded(done)) {
      read();
      output.log(position(),
                 {latest_.loss_since(recorded_), rate_at(step_), latest_.rate_since(recorded_)});
      recorded_ = latest_;
    }
  }

  /// Returns the seconds that it took.
  double check_health() {
    double taken = 0;
    // Not before the first step, which should come soon and shows worse faults.
    if (steps_taken() == 1) taken += pause([&] { health_.check_data(); });
    if (health_.wants_loss_at(step_)) health_.watch_loss(read());
    if (health_.checks_ids_at(step_) && !is_stopping())
      taken += pause([&] { summary_.stop_signal = health_.check_ids(step_); });
    return taken;
  }

  /// Validates these weights unless that has been done. Returns the seconds that it took.
  double validate() {
    if (inputs.val.rows == 0 || summary_.val) return 0;
    return pause([&] {
      script.before_validation(position().epoch, done_ < batches_ ? done_ : 0);
      const Evaluation result = evaluate(*this, inputs.val, "val");
      summary_.stop_signal = result.stop_signal;
      if (!result.metrics) return;
      script.after_validation(position().epoch, *result.metrics);
      // After a signal here too, a resumed run does the whole validation again.
      const MeasuredWorth measured = health_.after_validation(step_);
      summary_.stop_signal = measured.stop_signal;
      if (measured.stop_signal != 0) return;
      summary_.val = result.metrics;
      metrics_before_validation_ = output.settle_metrics();
      output.log(position(), "val", *summary_.val, measured.worth);
      details.note_validation(*summary_.val, measured.worth);
      details.refresh(*this, summary_);
      if (const auto& tell = settings.output.on_evaluation;
          tell && tell(evaluation_to_text(position(), "val", *summary_.val))) {
        summary_.stopped_early = true;
        return console.say("Stopping after step {}, as the callback asks.", step_);
      }
      const auto& target = settings.target;
      if (!target || !((*summary_.val)[target->first] >= target->second)) return;
      summary_.stopped_early = true;
      script.reached_target(position().epoch);
      console.say("Stopping after step {}: the {} has reached {}.", step_,
                  absl::AsciiStrToUpper(target->first), target->second);
    });
  }

  /// Waits for the steps so far and brings latest_ up to date. Throws if they diverged.
  const StepState& read() {
    if (state_.step == step_ && step_ > 0) return state_;
    state_ = work.model.state(stream_);
    latest_ = {seconds(), state_.samples, state_.loss_sum};
    if (state_.diverged_at != 0) {
      details.end(*this, summary_, fmt::format("diverged at step {}", state_.diverged_at));
      throw Error("Training diverged: the loss or its gradient is NaN or infinite at step {}. {}",
                  state_.diverged_at, likely_cause());
    }
    return state_;
  }

  std::string likely_cause() const {
    if (state_.updates == 0 || state_.diverged_at == 1) {
      return "No weight had been updated yet, so the dense inputs or the --init_from weights are "
             "too large. Check that the dense values are log-transformed.";
    }
    return fmt::format(
        "The likely cause is the learning rate, {:g} with {}. Lower --learning_rate, or add "
        "--lr_warmup_steps or --clip_grad_norm{}.",
        rate_at(state_.diverged_at - 1), name_of(settings.optimizer.kind),
        work.model.type() == NumberType::kFloat16 ? ", or use --precision bf16 for more range"
                                                  : "");
  }

  void summarize() {
    summary_.steps = step_;
    summary_.skipped_steps = step_ - state_.updates;
    summary_.train_samples = latest_.samples;
    if (!job.is_alone() && steps_taken() > 0) {
      const int64_t own = collective_bytes() - other_bytes_;
      const auto bytes = static_cast<double>(job.sum(own, "the ranks' figures"));
      summary_.exchanged_bytes_per_sample = bytes / (latest_.samples - origin_.samples);
      note_grown_buffers(job, work, console);
    }
    if (steps_taken() > 0) summary_.samples_per_second = latest_.rate_since(origin_);
    if (steps_taken() > kWarmUpSteps)
      summary_.steady_samples_per_second = latest_.rate_since(warm_);
    if (!settings.output.profile) return;
    if (steps_taken() <= kWarmUpSteps)
      return console.say("Note: a profile starts at the third step.");
    console.say("{}", profile.table());
  }

  double seconds() const { return watch_.seconds() - paused_; }
  Position position() const {
    return {step_, step_ == 0 ? 0 : static_cast<double>(step_) / batches_};
  }

  BestEpoch* best_;
  TrainSummary& summary_;
  Stream& stream_;
  int64_t batches_;
  Health health_;
  std::optional<RowCounts> row_counts_;
  bool logged_parameters_ = false;
  bool is_out_of_time_ = false;
  std::optional<Checkpoints> checkpoints_;
  std::optional<TrainingState> described_;  ///< Once, since that reads the data.
  int64_t step_ = 0;
  int64_t first_step_ = 0;  ///< The checkpoint's, in a resumed run.
  int64_t checkpointed_ = 0;
  int64_t epoch_ = 0;
  int halvings_ = 0;  ///< Of the learning rate.
  int64_t done_ = 0;  ///< Steps of this epoch.
  int64_t other_bytes_ = collective_bytes();
  int64_t metrics_before_validation_ = 0;  ///< A resumed run validates its first step again.
  Stopwatch watch_;
  double paused_ = 0;
  StepState state_;
  Reading origin_, epoch_start_, latest_, warm_, recorded_, printed_;
};

}  // namespace

void run_epochs(const Run& run, BestEpoch* best, TrainSummary& summary) {
  TrainingLoop(run, best, summary).run();
}

}  // namespace hotrow
