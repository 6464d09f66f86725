#include "train/run.h"

#include <fmt/format.h>

#include "base/text.h"
#include "data/criteo/criteo.h"
#include "inputs/criteo_form.h"
#include "inputs/statistics_inputs.h"

namespace hotrow {
namespace {

/// Such as "3 tables with 120 rows of width 16, and 3 more of width 1".
std::string describe_tables(const Run& run) {
  const int64_t dim = run.settings.model.embedding.dim;
  std::map<int64_t, int64_t> counts;
  int64_t rows = 0;
  for (const TableGroup& group : run.work.model.graph().groups()) {
    counts[group.dim] += std::ssize(group.tables);
    if (group.dim == dim) rows += group.total_rows();
  }
  std::string text = fmt::format("{} embedding table{} with {} rows of width {}", counts[dim],
                                 counts[dim] == 1 ? "" : "s", format_count(rows), dim);
  for (const auto& [width, count] : counts) {
    if (width != dim) text += fmt::format(", and {} more of width {}", count, width);
  }
  return text;
}

std::string describe_design(const ModelConfig& model) {
  if (model.predicts_next_item()) return fmt::format("{} encoder", name_of(model.encoder));
  return fmt::format("{}{} interaction", model.is_parallel() ? "parallel " : "",
                     name_of(model.interaction));
}

void announce_softmax(const Run& run) {
  const Catalogue& catalogue = *run.inputs.catalogue;
  const int64_t trained = std::ssize(catalogue.by_popularity()),
                count = run.settings.model.candidates;
  run.console.say("Catalogue: {} items, of which {} have training events. The softmax is over {}.",
                  format_count(catalogue.end_item() - Catalogue::kFirstItem), format_count(trained),
                  trained <= count ? "all of those" : format_count(count) + " samples of those");
}

void announce_model(const Run& run) {
  const ModelConfig& model = run.settings.model;
  const MemoryPlan& plan = run.work.pool.plan();
  int64_t dense = 0;
  for (const Parameter& tensor : run.work.model.dense().tensors()) {
    if (tensor.role != Parameter::kStatistic) dense += tensor.master.rows * tensor.master.cols;
  }
  run.console.say("Model: {}, {} dense weights, {}", describe_design(model), format_count(dense),
                  describe_tables(run));
  if (model.predicts_next_item()) announce_softmax(run);
  if (model.has_towers())
    run.console.say("Each label has a tower of its own (--multi_task {}).",
                    name_of(model.multi_task));
  run.console.say("Memory{}: {}", run.job.is_alone() ? "" : " on rank 0", describe(plan));
  if (run.settings.epochs == 0) {
    return run.console.say("Training: none{}",
                           run.settings.has_first_weights || run.resumed != nullptr
                               ? ""
                               : ", and no --init_from, so the weights are RANDOM");
  }
  run.console.say(
      "Training: {} at learning rate {}, batches of {} {}, {}{} epoch{} of {} step{}",
      name_of(run.settings.optimizer.kind), run.settings.schedule.rate,
      format_count(run.settings.global_batch) + (run.job.is_alone() ? "" : " over all ranks,"),
      run.settings.shuffle ? "shuffled" : "in order",
      run.settings.patience > 0 ? "the best of up to " : "", run.settings.epochs,
      run.settings.epochs == 1 ? "" : "s", format_count(run.inputs.train.batches()),
      run.inputs.train.batches() == 1 ? "" : "s");
  if (run.settings.dropout > 0 || run.settings.embedding_regularizer > 0)
    run.console.say("Regularisation: dropout {}, embedding regulariser {}", run.settings.dropout,
                    run.settings.embedding_regularizer);
}

/// Options that the size of the data leaves without effect.
void note_unreached_steps(const Run& run) {
  const int64_t batches = run.inputs.train.batches();
  if (run.settings.loop.validation_frequency > batches && run.inputs.val.rows > 0) {
    run.console.say(
        "Note: --validation_freq_within_epoch changes nothing: an epoch has only {} steps.",
        batches);
  }
  if (run.settings.rate_change_point &&
      run.settings.schedule.change_step > batches * run.settings.epochs) {
    run.console.say("Note: --change_lr changes nothing: the run ends before step {}.",
                    run.settings.schedule.change_step);
  }
}

CriteoForm form_of(const Run& run) {
  if (run.inputs.columns) return {run.inputs.id_form(), "", "by column"};
  if (run.settings.data.is_random()) return {run.inputs.id_form(), "", "none"};
  return CriteoForm::of(run.inputs.splits.first());
}

Settings without_output(Settings settings) {
  settings.output = {.print_progress = false, .feature_worth = false};
  settings.checks_health = false;
  settings.target.reset();
  return settings;
}

void note_other_inputs(const Run& run, const Manifest& saved) {
  const CriteoForm form = form_of(run);
  if (const std::string misfit = criteo_misfit(saved, form); !misfit.empty())
    run.console.warn(misfit);
  note_other_criteo_form(saved, form, run.console);
}

}  // namespace

Loader evaluation_loader(const Run& run, Pass pass) {
  if (run.inputs.statistics && !pass.add_inputs)
    pass.add_inputs = inputs_from(run.inputs.statistics);
  return {run.job,
          run.work.evaluation_batches,
          *run.work.stream,
          run.ids,
          pass,
          RowOrder(pass.data->rows(), false, 0, 0),
          false};
}

Manifest describe_training(const Run& run, const TrainSummary& summary) {
  if (summary.steps == 0 && run.saved != nullptr) {
    return {.schema = run.saved->schema,
            .dense_transform = run.saved->dense_transform,
            .id_form = run.saved->id_form,
            .training = run.saved->training,
            .columns = run.saved->columns,
            .id_numbering = run.saved->id_numbering,
            .bag_sizes = run.saved->bag_sizes,
            .usual_values = run.saved->usual_values};
  }
  const CriteoForm form = form_of(run);
  Manifest manifest{.schema = run.inputs.columns ? run.inputs.columns->schema() : criteo_schema(),
                    .dense_transform = form.dense_transform,
                    .id_form = form.id_form,
                    .training = {{"optimizer", name_of(run.settings.optimizer.kind)},
                                 {"learning_rate", fmt::to_string(run.settings.schedule.rate)},
                                 {"batch_size", fmt::to_string(run.settings.global_batch)},
                                 {"steps", fmt::to_string(summary.steps)},
                                 {"seed", fmt::to_string(run.settings.loop.seed)},
                                 {"precision", summary.precision}},
                    .columns = run.inputs.columns,
                    .id_numbering = form.id_numbering,
                    .bag_sizes = form.bag_sizes,
                    .usual_values = run.usual_values};
  if (!run.settings.excludes_seen) manifest.training[Manifest::kKeepsSeen] = "true";
  const std::optional<Update>& update = run.settings.update;
  const int64_t earlier_rows = update ? update->earlier_rows : 0;
  manifest.training[Update::kRows] =
      fmt::to_string(earlier_rows + run.inputs.train.rows + run.inputs.held_out.rows);
  run.settings.habits().add_to(manifest.training);
  if (update) {
    manifest.training.insert(
        {{Update::kEarlierRows, fmt::to_string(earlier_rows)}, {Update::kOrigin, run.origin}});
    if (update->relearns) manifest.training[Update::kRelearns] = "true";
  }
  return manifest;
}

void save_weights(const Run& run, const Path& directory, Manifest manifest, bool with_events) {
  SavedExtras extras = extras_of(run);
  if (!with_events) std::tie(extras.events, extras.ledger) = std::pair(nullptr, nullptr);
  // A model that took no step keeps the numbering that it was trained on.
  if (manifest.id_numbering == run.inputs.splits.first().id_numbering())
    extras.id_values = run.inputs.id_values;
  save_model(directory, run.work.model, *run.work.stream, run.ids, std::move(manifest), run.job,
             extras);
}

void announce(const Run& run) {
  announce_model(run);
  note_unreached_steps(run);
  if (run.saved != nullptr) note_other_inputs(run, *run.saved);
}

QuietRun::QuietRun(const Run& main, Settings settings, const Inputs& inputs, Workspace& work,
                   std::optional<double> deadline)
    : settings_(without_output(std::move(settings))),
      output_(settings_.output, {}, main.job, std::nullopt, 0),
      run_{settings_, inputs,   main.ids, main.job,          work,
           output_,   console_, profile_, main.since_start,  nullptr,
           nullptr,   script_,  details_, main.usual_values, deadline} {
  console_.is_interrupted = main.console.is_interrupted;
}

}  // namespace hotrow
