#include "train/train.h"

#include <fmt/format.h>

#include <cmath>

#include "base/text.h"
#include "data/criteo.h"
#include "train/diagnostics.h"
#include "train/evaluation.h"
#include "train/model_files.h"
#include "train/training_loop.h"

namespace hotrow {
namespace {

void schedule_rate_change(const OptimizerOptions& options, const Pass& pass,
                          RateSchedule& schedule) {
  if (!options.change_lr) return;
  // train_torchrec.py changes the rate after this step, counted from 0.
  const double last_step = pass.rows * options.change_point.value_or(0.8) / pass.batch_size;
  schedule.change_step = static_cast<int64_t>(last_step) + 2;
  schedule.changed_rate = options.rate_after_change.value_or(3.0);
}

void announce_model(const Run& run) {
  const ModelConfig& model = run.settings.model;
  const MemoryPlan& plan = run.work.pool.plan();
  int64_t dense = 0;
  for (const Parameter& tensor : run.work.model.dense().tensors()) {
    dense += tensor.master.rows * tensor.master.cols;
  }
  run.console.say("Model: {} interaction, {} dense weights, {} tables with {} rows of width {}",
                  name_of(model.interaction), format_count(dense), model.embedding.tables.size(),
                  format_count(model.embedding.total_rows()), model.embedding.dim);
  run.console.say("Memory: {}", describe(plan));
  if (run.options.loop.epochs == 0) {
    return run.console.say(
        "Training: none{}",
        run.options.init_from ? "" : ", and no --init_from, so the weights are RANDOM");
  }
  run.console.say("Training: {} at rate {}, batches of {} {}, {} epoch{} of {} step{}",
                  name_of(run.settings.optimizer.kind), run.settings.schedule.rate,
                  format_count(run.options.loop.batch_size),
                  run.settings.shuffle ? "shuffled" : "in order", run.options.loop.epochs,
                  run.options.loop.epochs == 1 ? "" : "s", format_count(run.inputs.train.batches()),
                  run.inputs.train.batches() == 1 ? "" : "s");
}

/// Options that the size of the data leaves without effect.
void note_unreached_steps(const Run& run) {
  const int64_t batches = run.inputs.train.batches();
  if (run.options.loop.validation_frequency > batches && run.inputs.val.rows > 0) {
    run.console.say(
        "Note: --validation_freq_within_epoch changes nothing: an epoch has only {} steps.",
        batches);
  }
  if (run.options.optimizer.change_lr &&
      run.settings.schedule.change_step > batches * run.options.loop.epochs) {
    run.console.say("Note: --change_lr changes nothing: the run ends before step {}.",
                    run.settings.schedule.change_step);
  }
}

std::string dense_transform(const DataOptions& data) {
  return data.is_random() ? "none" : "ln(max(x+3,1))";
}

void note_other_inputs(const Run& run, const Manifest& saved) {
  if (!saved.id_form.empty() && saved.id_form != run.inputs.id_form()) {
    run.console.say(
        "Note: the model's ids came from {} data, and these come from {}. One value may get "
        "another row now, which lowers the AUC. Give data in the model's form.",
        saved.id_form, run.inputs.id_form());
  }
  if (saved.dense_transform != dense_transform(run.options.data)) {
    run.console.say("Note: the model's dense transform was {}, and this data's is {}.",
                    quote(saved.dense_transform), quote(dense_transform(run.options.data)));
  }
}

void set_weights(const Run& run, const std::optional<StartingPoint>& start) {
  Model& model = run.work.model;
  // A saved model leaves out the rows that still have the values its own seed gave them.
  model.initialize(*run.work.stream,
                   start && start->manifest() ? start->manifest()->seed : run.options.loop.seed);
  if (!start) return;
  const std::vector<std::string> missing = start->load_into(model, *run.work.stream);
  run.console.say("Loaded the weights{} in {}. The optimiser starts afresh.",
                  run.ids.has_vocabularies() && start->manifest() ? " and vocabularies" : "",
                  start->path().native());
  if (start->manifest()) note_other_inputs(run, *start->manifest());
  if (!missing.empty()) {
    run.console.say("Note: it lacks {} of the model's tensors, which start at random: {}{}",
                    missing.size(), missing.front(), missing.size() > 1 ? " and others" : "");
  }
}

Manifest describe_training(const Run& run, const TrainSummary& summary) {
  if (summary.steps == 0 && run.saved != nullptr) {
    return {.schema = run.saved->schema,
            .dense_transform = run.saved->dense_transform,
            .id_form = run.saved->id_form,
            .training = run.saved->training};
  }
  return {.schema = criteo_schema(),
          .dense_transform = dense_transform(run.options.data),
          .id_form = run.inputs.id_form(),
          .training = {{"optimizer", name_of(run.settings.optimizer.kind)},
                       {"learning_rate", fmt::to_string(run.settings.schedule.rate)},
                       {"batch_size", fmt::to_string(run.options.loop.batch_size)},
                       {"steps", fmt::to_string(summary.steps)},
                       {"seed", fmt::to_string(run.options.loop.seed)},
                       {"precision", summary.precision}}};
}

void save(const Run& run, const TrainSummary& summary) {
  const OutputOptions& options = run.options.output;
  if (!options.directory) return run.console.say("No model was saved: --output_dir keeps one.");
  const Path directory = run.output.model_directory();
  const bool exists = std::filesystem::exists(directory);
  const bool is_untrained = summary.steps == 0 && !run.options.init_from;
  if (!options.save_model || (exists && is_untrained)) {
    if (exists) run.console.say("Note: {} is from an earlier run.", directory.native());
    return;
  }
  save_model(directory, run.work.model, *run.work.stream, run.ids, describe_training(run, summary));
  run.console.say("Saved the model to {}", directory.native());
}

/// Values in .npy files are checked as they are read, so a bad one can come hours into a run.
void train_or_keep_progress(const Run& run, TrainSummary& summary) {
  try {
    run_epochs(run, summary);
  } catch (const DataError& error) {
    const StepState state = run.work.model.state(*run.work.stream);
    const Path directory = run.output.path_of("unfinished-model");
    const OutputOptions& options = run.options.output;
    if (!options.directory || !options.save_model || state.updates == 0 || state.diverged_at != 0 ||
        (std::filesystem::exists(directory) &&
         !(options.overwrite && holds_only_a_model(directory)))) {
      throw;
    }
    summary.steps = state.step;
    save_model(directory, run.work.model, *run.work.stream, run.ids,
               describe_training(run, summary));
    throw DataError("{} The weights after step {} are in {}, which --init_from takes.",
                    error.what(), state.step, directory.native());
  }
}

void finish(const Run& run, TrainSummary& summary) {
  if (summary.samples_per_second) {
    run.console.say("Trained on {} samples at {} samples/s.", format_count(summary.train_samples),
                    format_count(std::llround(*summary.samples_per_second)));
  }
  if (summary.skipped_steps > 0) {
    run.console.say("Note: loss scaling skipped {} of {} steps, whose gradients overflowed fp16.",
                    summary.skipped_steps, summary.steps);
  }
  // Before the test, so that a bad test row does not cost the model.
  save(run, summary);
  const Inputs& inputs = run.inputs;
  if (run.options.loop.evaluate_on_training_end && inputs.test.rows > 0) {
    summary.test = evaluate(run.work, run.ids, inputs.test, "test", run.console);
    const double epochs = summary.steps == 0 ? 0 : 1.0 * summary.steps / inputs.train.batches();
    run.output.log({summary.steps, epochs}, "test", *summary.test);
  }
  run.output.write_summary(summary);
}

TrainSummary train_since(const Stopwatch& since_start, const TrainOptions& options,
                         const Device& device, Console& console) {
  std::optional<StartingPoint> start;
  if (options.init_from) start.emplace(*options.init_from);
  const Manifest* saved = start && start->manifest() ? &*start->manifest() : nullptr;
  Settings settings = resolve_settings(options, criteo_schema(), saved);
  RunOutput output(options.output, diagnostic_files(options.output, settings.model.embedding));

  Backend& backend = *device.backend;
  TrainSummary summary{backend.kind(), backend.describe(), name_of(device.precision)};
  console.shows_progress = options.output.print_progress;
  console.say("hotrow {}, 1 rank, {} on {}: {}", HOTROW_VERSION, summary.precision, summary.device,
              summary.hardware);
  for (const std::string& note : device.notes) console.say("Note: {}", note);
  for (const std::string& note : settings.notes) console.say("Note: {}", note);

  const TrainingConfig training{device.precision, settings.optimizer,
                                static_cast<float>(options.optimizer.clip_grad_norm)};
  // Parsing can take long, so weights that cannot fit are refused before it.
  Workspace::require_fit(backend, settings.model, training,
                         {1, std::vector<int64_t>(settings.model.embedding.tables.size(), 1)});

  const Stopwatch preparing;
  const Inputs inputs = open_inputs(options, settings, console);
  std::optional<IdMap> ids = start ? start->vocabularies() : std::nullopt;
  if (settings.fits_vocabularies) ids = fit_vocabularies(options, inputs, settings, console);
  if (!ids) ids = IdMap::modulo(settings.table_rows());
  summary.seconds_preparing_data = preparing.seconds();
  schedule_rate_change(options.optimizer, inputs.train, settings.schedule);

  Profile profile;
  const auto work = Workspace::make(backend, settings.model, training, inputs.capacity());
  if (options.output.profile) work->stream = make_profiled_stream(std::move(work->stream), profile);
  summary.memory = work->pool.plan();
  summary.flops_per_sample = work->model.flops_per_sample();

  const Run run{options, settings, inputs,  *ids,        *work,
                output,  console,  profile, since_start, saved};
  announce_model(run);
  note_unreached_steps(run);
  if (options.output.print_sharding_plan) {
    print_tables(settings.model.embedding, settings.optimizer, summary.device, console);
  }
  set_weights(run, start);
  train_or_keep_progress(run, summary);
  finish(run, summary);
  return summary;
}

}  // namespace

TrainSummary train(const TrainOptions& options, Console& console) {
  const Stopwatch since_start;
  return train_since(since_start, options, open_device(options.device), console);
}

TrainSummary train(const TrainOptions& options, const Device& device, Console& console) {
  return train_since(Stopwatch(), options, device, console);
}

}  // namespace hotrow
