#include "train/training_loop.h"

#include <cmath>

#include "base/text.h"
#include "train/diagnostics.h"
#include "train/evaluation.h"

namespace hotrow {
namespace {

/// The first steps choose kernels and touch pages, each with one of the two batch buffers.
constexpr int64_t kWarmUpSteps = 2;
/// Reading the loss waits for the device, so it is not done on every step.
constexpr double kSecondsBetweenChecks = 0.1;
constexpr int64_t kRecordsPerEpoch = 100;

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
  TrainingLoop(const Run& run, TrainSummary& summary)
      : Run(run), summary_(summary), stream_(*work.stream), batches_(inputs.train.batches()) {
    if (options.output.collect_multi_hot_stats) row_counts_.emplace(settings.model.embedding);
  }

  void run() {
    for (int64_t epoch = 0; epoch < options.loop.epochs && batches_ > 0; ++epoch) {
      run_epoch(epoch);
      if (options.loop.evaluate_on_epoch_end) validate();
      if (summary_.stopped_early) break;
    }
    if (step_ == 0) validate();
    if (row_counts_) row_counts_->save(work.model.tables(), stream_, output);
    summarize();
  }

 private:
  void run_epoch(int64_t epoch) {
    Loader loader(work.training_batches, stream_, ids, inputs.train,
                  RowOrder(inputs.train.data->rows(), settings.shuffle, options.loop.seed, epoch),
                  true);
    ProgressBar bar(console, fmt::format("Epoch {}", epoch));
    const Reading start = latest_;
    Reading shown = start;
    int64_t done = 0;
    while (done < batches_ && !summary_.stopped_early) {
      take_step(loader, done++);
      report(done);
      if (bar.is_due()) {
        read();
        bar.show(done, batches_, latest_.describe_since(shown));
        shown = latest_;
      }
      if (is_multiple(done, options.loop.validation_frequency)) bar.discount(validate());
    }
    read();
    bar.finish(done, batches_, latest_.describe_since(start));
    console.say("Total number of iterations: {}", done);
    summary_.train_loss = latest_.loss_since(start);
  }

  void take_step(Loader& loader, int64_t number_in_epoch) {
    const double rate = settings.schedule.at(++step_);
    if (step_ == settings.schedule.change_step) {
      console.say("Changing learning rate to: {:#}", settings.schedule.changed_rate);
    }
    // One line for the tables and one for the dense layers, as dlrm_main.py prints them.
    for (int group = 0; group < 2 && options.output.print_lr; ++group) {
      console.say("lr: {} {} {:.6f}", number_in_epoch, group, rate);
    }

    profile.recording = options.output.profile && step_ > kWarmUpSteps;
    const Stopwatch waiting;
    const LoadedBatch& batch = *loader.next();
    if (profile.recording) profile.add("waiting for data", waiting.seconds());
    work.model.train(stream_, batch.device, static_cast<float>(rate));
    profile.recording = false;
    for (const std::string& note : stream_.take_notes()) console.say("Note: {}", note);
    summary_.val.reset();
    if (row_counts_) row_counts_->add(batch.host);
  }

  /// Everything that is due after `done` steps of the epoch.
  void report(int64_t done) {
    if (step_ <= kWarmUpSteps || seconds() - latest_.seconds >= kSecondsBetweenChecks) read();
    if (step_ == 1) {
      summary_.seconds_to_first_step = since_start.seconds() - summary_.seconds_preparing_data;
    }
    if (step_ == kWarmUpSteps) warm_ = latest_;
    if (options.output.log_params && !logged_parameters_ && read().updates > 0) {
      logged_parameters_ = true;
      log_parameters(work.model, stream_, state_.gradient_scale, output, console);
      paused_ += seconds() - latest_.seconds;
    }
    if (is_multiple(done, options.output.throughput_frequency)) {
      read();
      console.say("step {}: throughput {:.0f} samples/s, {:.0f} over the run", step_,
                  latest_.rate_since(printed_), latest_.rate_since({}));
      printed_ = latest_;
    }
    if (options.output.directory &&
        (done == batches_ || is_multiple(done, ceil_div(batches_, kRecordsPerEpoch)))) {
      read();
      output.log(position(), {latest_.loss_since(recorded_), settings.schedule.at(step_),
                              latest_.rate_since(recorded_)});
      recorded_ = latest_;
    }
  }

  /// Validates these weights unless that has been done. Returns the seconds that it took.
  double validate() {
    if (inputs.val.rows == 0 || summary_.val) return 0;
    read();
    summary_.val = evaluate(work, ids, inputs.val, "val", console);
    output.log(position(), "val", *summary_.val);
    const auto& target = options.loop.validation_auroc;
    if (target && summary_.val->auroc >= *target) {
      summary_.stopped_early = true;
      console.say("Stopping after step {}: the AUROC has reached {}.", step_, *target);
    }
    const double taken = seconds() - latest_.seconds;
    paused_ += taken;
    return taken;
  }

  /// Waits for the steps so far and brings latest_ up to date. Throws if they diverged.
  const StepState& read() {
    if (state_.step == step_ && step_ > 0) return state_;
    state_ = work.model.state(stream_);
    latest_ = {seconds(), state_.samples, state_.loss_sum};
    if (state_.diverged_at != 0) {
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
        settings.schedule.at(state_.diverged_at - 1), name_of(settings.optimizer.kind),
        work.model.type() == NumberType::kFloat16 ? ", or use --precision bf16 for more range"
                                                  : "");
  }

  void summarize() {
    summary_.steps = step_;
    summary_.skipped_steps = step_ - state_.updates;
    summary_.train_samples = latest_.samples;
    if (step_ > 0) summary_.samples_per_second = latest_.rate_since({});
    if (step_ > kWarmUpSteps) summary_.steady_samples_per_second = latest_.rate_since(warm_);
    if (!options.output.profile) return;
    if (step_ <= kWarmUpSteps) return console.say("Note: a profile starts at the third step.");
    console.say("{}", profile.table(step_ - kWarmUpSteps, latest_.seconds - warm_.seconds));
  }

  double seconds() const { return watch_.seconds() - paused_; }
  Position position() const {
    return {step_, step_ == 0 ? 0 : static_cast<double>(step_) / batches_};
  }

  TrainSummary& summary_;
  Stream& stream_;
  int64_t batches_;
  std::optional<RowCounts> row_counts_;
  bool logged_parameters_ = false;
  int64_t step_ = 0;
  Stopwatch watch_;
  double paused_ = 0;
  StepState state_;
  Reading latest_, warm_, recorded_, printed_;
};

}  // namespace

void run_epochs(const Run& run, TrainSummary& summary) {
  TrainingLoop(run, summary).run();
}

}  // namespace hotrow
