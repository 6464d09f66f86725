#include "train/train.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <csignal>

#include "base/partial_path.h"
#include "base/text.h"
#include "inputs/host_parsing.h"
#include "inputs/statistics_inputs.h"
#include "options/agreement.h"
#include "options/presets.h"
#include "plan/placement_report.h"
#include "plan/run_setup.h"
#include "plan/sharding.h"
#include "report/diagnostics.h"
#include "saved/model_files.h"
#include "train/evaluation.h"
#include "train/health/usual_values.h"
#include "train/one_pass.h"
#include "train/resuming.h"
#include "train/search.h"
#include "train/training_loop.h"
#include "train/updater.h"

namespace hotrow {
namespace {

void set_weights(const Run& run, const std::optional<StartingPoint>& start) {
  run.job.now_doing("setting the first weights");
  Model& model = run.work.model;
  // A saved model leaves out the rows that still have the values its own seed gave them.
  model.initialize(*run.work.stream,
                   start && start->manifest() ? start->manifest()->seed : run.settings.loop.seed);
  if (!start) return;
  const std::vector<std::string> missing = start->load_into(model, *run.work.stream);
  if (run.resumed != nullptr) {
    start->load_optimizer_into(model, *run.work.stream);
    model.set_state(*run.work.stream, run.resumed->step);
    return run.console.say("Resuming after step {}, from {}", run.resumed->step.step,
                           start->path().native());
  }
  run.console.say("Loaded the weights{} in {}. The optimiser starts afresh.",
                  run.ids.has_vocabularies() && start->manifest() ? " and vocabularies" : "",
                  start->path().native());
  if (!missing.empty()) {
    run.console.say("Note: it lacks {} of the model's tensors, which start at random: {}{}",
                    missing.size(), missing.front(), missing.size() > 1 ? " and others" : "");
  }
}

/// `kept` is the starting model, if that is to stay.
void save(const Run& run, const TrainSummary& summary, const StartingPoint* kept) {
  const OutputOptions& options = run.settings.output;
  if (!options.directory)
    return run.console.say("No model was saved. Give --output_dir to save one.");
  const Path directory = run.output.model_directory();
  const bool exists = run.job.leader_says(std::filesystem::exists(directory), "--output_dir");
  const bool is_untrained = summary.steps == 0 && !run.settings.has_first_weights;
  if (!options.save_model || (exists && is_untrained)) {
    if (exists) run.console.say("Note: {} is from an earlier run.", directory.native());
    return;
  }
  Manifest manifest = describe_training(run, summary);
  if (summary.val && summary.steps > 0)
    manifest.training[Update::kScore] =
        fmt::format("{:.4f}", run.labels().standing(*summary.val).score);
  kept != nullptr ? copy_model(*kept, directory, run.job)
                  : save_weights(run, directory, std::move(manifest));
  if (!options.is_scratch)
    run.console.say("Saved the {}model to {}", kept != nullptr ? "starting " : "",
                    directory.native());
}

/// Finds out before training if an evaluation's first batch has more rows than the cache.
void try_evaluation_batches(const Run& run) {
  const int64_t sure = batch_that_surely_fits(run.job, run.work);
  for (Pass pass : {run.inputs.val, run.inputs.test}) {
    pass.rows = std::min(pass.rows, pass.batch_size);
    if (pass.rows <= sure) continue;
    Loader loader = evaluation_loader(run, pass);
    run.job.guard([&] { loader.next(); });
  }
}

/// Throws the error that is being handled again, after saving the weights if they are worth it.
template <class Kind>
[[noreturn]] void keep_progress(const Run& run, TrainSummary& summary, const Kind& error) {
  if (!run.job.is_alone()) throw;
  const StepState state = run.work.model.state(*run.work.stream);
  const Path directory = run.output.path_of("unfinished-model");
  const OutputOptions& options = run.settings.output;
  if (!options.is_kept() || !options.save_model || state.updates == 0 || state.diverged_at != 0 ||
      (std::filesystem::exists(directory) &&
       !(options.overwrite && holds_only_a_model(directory)))) {
    throw;
  }
  summary.steps = state.step;
  save_weights(run, directory, describe_training(run, summary));
  throw Kind("{} The weights after step {} are in {}, which --init_from takes.", error.what(),
             state.step, directory.native());
}

/// A bad value in a .npy file, or a batch with too many different rows, can come hours into a run.
void train_or_keep_progress(const Run& run, BestEpoch* best, TrainSummary& summary) {
  try {
    run_epochs(run, best, summary);
  } catch (const DataError& error) {
    keep_progress(run, summary, error);
  } catch (const BatchDoesNotFit& error) {
    keep_progress(run, summary, error);
  }
}

const char* signal_name(int signal) {
  if (signal == SIGHUP) return "SIGHUP";
  return signal == SIGINT ? "SIGINT" : "SIGTERM";
}

void report_test(const Run& run, const Position& position, const Metrics& metrics) {
  run.script.after_test(metrics);
  run.output.log(position, "test", metrics);
  if (const auto& tell = run.settings.output.on_evaluation)
    tell(evaluation_to_text(position, "test", metrics));
}

void finish(const Run& run, TrainSummary& summary, const StartingPoint* kept) {
  if (summary.samples_per_second) {
    run.console.say("Trained on {} samples at {} samples/s.", format_count(summary.train_samples),
                    format_count(std::llround(*summary.samples_per_second)));
  }
  if (summary.stop_signal != 0) {
    run.details.end(run, summary, fmt::format("stopped by {}", signal_name(summary.stop_signal)));
    return run.console.say(
        "Stopped by {} after step {}. {}", signal_name(summary.stop_signal), summary.steps,
        run.settings.output.is_kept()
            ? "Add --resume to go on."
            : "Nothing was saved. With --output_dir, a checkpoint would have been saved.");
  }
  if (summary.skipped_steps > 0) {
    run.console.say("Note: loss scaling skipped {} of {} steps, whose gradients overflowed fp16.",
                    summary.skipped_steps, summary.steps);
  }
  summary.spill = report_spill(run.job, run.work, summary.steps, run.console);
  // Before the test, so that a bad test row does not cost the model.
  save(run, summary, kept);
  const Inputs& inputs = run.inputs;
  if (run.settings.loop.evaluate_on_training_end && inputs.test.rows > 0) {
    summary.test = evaluate(run, inputs.test, "test").metrics;
    const double epochs = summary.steps == 0 ? 0 : 1.0 * summary.steps / inputs.train.batches();
    if (summary.test) report_test(run, {summary.steps, epochs}, *summary.test);
  }
  run.details.write(run, summary);
  run.output.write_summary(summary, run.labels());
  for (const int signal : run.job.value_of_each(Job::stop_signal.load(), "the end of the run"))
    summary.stop_signal = std::max(summary.stop_signal, signal);
  if (summary.stop_signal != 0)
    run.console.say("Stopped by {} after training had ended.", signal_name(summary.stop_signal));
}

MemoryPlan memory_of_all_ranks(const std::vector<MemoryPlan>& plans) {
  using Figures = std::array<int64_t, sizeof(MemoryPlan) / sizeof(int64_t)>;
  Figures total{};
  for (const MemoryPlan& plan : plans)
    std::ranges::transform(total, std::bit_cast<Figures>(plan), total.begin(), std::plus());
  return std::bit_cast<MemoryPlan>(total);
}

/// While it lives, a signal reaches the run through its batches, and does not end the process.
struct SignalsTaken {
  SignalsTaken() { Job::takes_signals = true; }
  SignalsTaken(const SignalsTaken&) = delete;
  ~SignalsTaken() { Job::takes_signals = false; }
};

/// The model that an update starts from, or null. A resumed one may no longer have it.
const StartingPoint* origin_of(const Run& run, const Start& start) {
  if (!run.settings.update) return nullptr;
  if (!start.state) return &*start.model;
  if (start.first && start.first->checksum() == run.origin) return &*start.first;
  run.console.say(
      "Note: --init_from is not the model that this update began with, so the two are not "
      "compared.");
  return nullptr;
}

std::string checksum_of_origin(const Settings& settings, const Start& start) {
  if (!settings.update) return "";
  return start.state ? start.manifest()->training.at(Update::kOrigin) : start.model->checksum();
}

/// Once validation has had its say.
void learn_held_out_rows(const Run& run, RunSetup& setup, const BestEpoch* best,
                         const TrainSummary& summary) {
  if (const Pass& pass = run.inputs.held_out;
      pass.rows > 0 && summary.steps > 0 && !summary.stopped_early) {
    const double rate = std::ldexp(run.settings.schedule.at(summary.steps),
                                   best != nullptr ? -best->halvings() : 0);
    const int64_t earlier_rows = run.settings.update ? run.settings.update->earlier_rows : 0;
    run.console.say(
        "A last pass trains on the {} held-out rows. Give --val_fraction to keep them out of "
        "training.",
        format_count(pass.rows));
    if (train_one_pass(run, pass, rate, summary.steps + earlier_rows / pass.batch_size) != 0)
      run.console.say("Note: a signal cut that pass short.");
  }
  count_held_out_rows(*setup.inputs, run.settings, setup.table ? &*setup.table : nullptr, run.job,
                      run.console);
}

/// `work` is the run's own, which --time_budget replaces.
void train_workspace(const Run& run, RunSetup& setup, std::unique_ptr<Workspace>& work,
                     const Search::MakeWorkspace& make_workspace, TrainSummary& summary) {
  Start& start = setup.start;
  run.details.gather(run);
  summary.memory = memory_of_all_ranks(run.details.memory());
  summary.flops_per_sample = run.work.model.flops_per_sample();
  summary.optimizer = name_of(run.settings.optimizer.kind);
  summary.embedding_dtype = name_of(run.settings.model.embedding.row_type);
  summary.table_rows = run.settings.model.embedding.total_rows();
  if (run.resumed != nullptr) check_resumed(run, summary.precision);
  announce(run);
  announce_fit(run.job, run.work, run.settings.optimizer, run.settings.ranks, summary.device,
               run.console);
  if (run.settings.output.print_sharding_plan)
    print_plan(run.job, run.work, run.settings.optimizer, summary.device, run.console);
  const StartingPoint* origin = origin_of(run, start);
  std::optional<Updater> updater;
  if (origin != nullptr) updater.emplace(run, *origin);
  if (updater && !start.state) {
    updater->estimate_optimizer_state();
  } else {
    set_weights(run, start.model);
    // This run may remove those files, whose space a mapping would keep.
    if (start.model) start.model->take_files();
  }
  // Ranks with more rows take longer to set them, which is no part of the first step.
  run.job.barrier("the first weights");
  try_evaluation_batches(run);
  run.script.before_training(run.inputs.train.rows);
  const SignalsTaken signals;
  std::optional<BestEpoch> best;
  if (run.settings.patience > 0) best.emplace(run, start.model ? start.model->path() : Path());
  const Stopwatch training;
  train_or_keep_progress(run, best ? &*best : nullptr, summary);
  const bool has_checkpoints = run.settings.output.checkpoint_every > 0 || run.resumed != nullptr ||
                               summary.stop_signal != 0;
  std::optional<Search> search;
  if (run.settings.loop.time_budget && summary.stop_signal == 0 && !summary.stopped_early) {
    search.emplace(run, summary, training.seconds());
    work.reset();
  }
  const Run last = search ? search->finish(make_workspace, summary) : run;
  const bool keeps_start = updater && summary.stop_signal == 0 && !updater->judge(summary);
  if (keeps_start && updater->statistics()) setup.inputs->statistics = updater->statistics();
  if (!keeps_start && summary.stop_signal == 0)
    learn_held_out_rows(last, setup, best ? &*best : nullptr, summary);
  if (run.inputs.statistics) summary.statistics_bytes = run.inputs.statistics->bytes();
  finish(last, summary, keeps_start ? origin : nullptr);
  if (best && !has_checkpoints) best->remove();
  // A backtest has more runs for this job.
  if (!run.settings.data.parsed) run.job.finish();
}

/// Says where the run is, and checks that all ranks are in the same one.
TrainSummary introduce(const TrainOptions& options, const Device& device, Job& job,
                       Console& console) {
  TrainSummary summary{.device = device.backend->kind(),
                       .hardware = device.backend->describe(),
                       .precision = name_of(device.precision),
                       .ranks = job.ranks()};
  console.shows_progress = options.output.print_progress;
  console.is_muted = !job.is_leader();
  require_same_options(job, options.given);
  require_agreement(job, {{"the device", summary.device}, {"the precision", summary.precision}},
                    "Give --device and --precision.");
  console.say("hotrow {}, {}, {} on {}: {}", HOTROW_VERSION, describe(job.launch()),
              summary.precision, summary.device, summary.hardware);
  for (const std::string& note : device.notes) console.say("Note: {}", note);
  return summary;
}

TableRoom room_of(const Settings& settings, const Inputs& inputs, const Device& device, Job& job) {
  return measure_room(job, *device.backend,
                      shape_of(settings, device.precision, &inputs, job.ranks()), settings.ranks,
                      memory_of_rank(*device.backend, job));
}

std::unique_ptr<Collectives> connect_ranks(const RunSetup& setup, const Device& device, Job& job) {
  if (job.is_alone()) return nullptr;
  WorkspaceShape sized = shape_of(setup.settings, device.precision);
  sized.capacity = setup.inputs->capacity(job.ranks());
  return job.open_collectives(*device.backend,
                              Workspace::largest_collective(*device.backend, sized));
}

/// On rank 0, which also says where they depart from those of the saved model.
UsualColumns usual_values_of(const RunSetup& setup, const IdMap& ids, Console& console) {
  if (setup.settings.model.predicts_next_item()) return {};
  const TableInputs* table = setup.table ? &*setup.table : nullptr;
  if (setup.start.manifest() != nullptr && !setup.start.state)
    compare_with_saved(*setup.start.manifest(), setup.inputs->splits, table, ids,
                       setup.saved_rows(ids), console);
  return measure_usual_values(setup.inputs->splits, table, ids);
}

auto make_workspace(const Settings& settings, const Inputs& inputs, const Device& device,
                    Collectives* collectives, Job& job, Console& console) {
  const WorkspaceShape shape = shape_of(settings, device.precision, &inputs, job.ranks());
  Placement placement = with_spill_directory(
      room_of(settings, inputs, device, job).place(*device.backend, shape, job.rank()),
      settings.data);
  const Placement roomy = roomy_placement(shape, settings.ranks, job.rank(), job.hosts());
  if (!std::ranges::equal(placement.groups, roomy.groups, {}, &GroupPlacement::plan,
                          &GroupPlacement::plan)) {
    console.say(
        "Note: to fit in memory, the embedding tables are sharded differently than they would be "
        "with ample memory. That changes results by rounding, which --fit spill avoids.");
  }
  placement.collectives = collectives;
  return Workspace::make(*device.backend, shape, placement);
}

TrainSummary train_since(const Stopwatch& since_start, const TrainOptions& options,
                         const Device& device, Job& job, Console& console) {
  TrainSummary summary = introduce(options, device, job, console);
  const auto script = ScriptLines::of(options.preset, console);
  RunSetup setup(options, job.ranks(), job, console);
  const Settings& settings = setup.settings;
  const std::optional<TrainingState>& resumed = setup.start.state;
  RunOutput output(settings.output,
                   diagnostic_files(settings.output, settings.model.embedding, job.rank()), job,
                   resumed ? std::optional(resumed->metrics_bytes) : std::nullopt,
                   resumed ? resumed->step.step : 0);

  if (settings.loop.time_budget && !settings.output.directory &&
      std::ssize(job.neighbours()) < job.ranks())
    throw OptionError("--time_budget on several hosts keeps its models in --output_dir. Give one.");

  // Parsing can take long, so weights that cannot fit are refused before it.
  Backend& backend = *device.backend;
  place_model(job, backend, shape_of(settings, device.precision), settings.ranks,
              memory_of_rank(backend, job));

  script->before_data(settings, job.ranks());
  if (job.rank() == job.neighbours().front() && settings.data.is_text())
    remove_leftovers(cache_directory(settings.data));
  const Stopwatch preparing;
  setup.open_data();
  // First, so that the tables know what memory they have left.
  job.now_doing("setting up its device");
  const Stopwatch connecting;
  const auto collectives = job.guard([&] { return connect_ranks(setup, device, job); });
  const double seconds_connecting = connecting.seconds();
  IdMap ids = job.guard([&] {
    return setup.choose_tables(setup.inputs->splits.train.get(), backend,
                               [&] { return room_of(settings, *setup.inputs, device, job); });
  });
  if (setup.table && job.is_leader()) setup.table->name_ids(ids);
  const UsualColumns usual_values = job.guard(
      [&] { return job.is_leader() ? usual_values_of(setup, ids, console) : UsualColumns(); });
  summary.seconds_preparing_data = preparing.seconds() - seconds_connecting;

  job.now_doing("setting up its device");
  const Search::MakeWorkspace make = [&](const Settings& own, Console& told) {
    return make_workspace(own, *setup.inputs, device, collectives.get(), job, told);
  };
  auto work = job.guard([&] { return make(settings, console); });
  Profile profile;
  if (settings.output.profile || settings.output.is_kept())
    work->stream = make_profiled_stream(std::move(work->stream), profile);
  RunDetails details;
  const Run run{.settings = settings,
                .inputs = *setup.inputs,
                .ids = ids,
                .job = job,
                .work = *work,
                .output = output,
                .console = console,
                .profile = profile,
                .since_start = since_start,
                .saved = setup.start.manifest(),
                .resumed = resumed ? &*resumed : nullptr,
                .script = *script,
                .details = details,
                .usual_values = usual_values,
                .deadline = Search::first_deadline(settings),
                .origin = checksum_of_origin(settings, setup.start)};
  job.guard([&] { train_workspace(run, setup, work, make, summary); });
  return summary;
}

}  // namespace

TrainSummary train(const TrainOptions& given, Job& job, Console& console) {
  const Stopwatch since_start;
  const TrainOptions options = with_preset(given);
  return job.guard([&] {
    return train_since(since_start, options, open_device(options.device, job), job, console);
  });
}

TrainSummary train(const TrainOptions& options, const Device& device, Job& job, Console& console) {
  return job.guard(
      [&] { return train_since(Stopwatch(), with_preset(options), device, job, console); });
}

}  // namespace hotrow
