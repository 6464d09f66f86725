#include "plan/run_setup.h"

#include "base/text.h"
#include "data/criteo/criteo.h"
#include "data/criteo/id_values.h"
#include "inputs/criteo_inputs.h"
#include "inputs/host_parsing.h"
#include "inputs/remote_inputs.h"
#include "inputs/statistics_inputs.h"
#include "options/agreement.h"
#include "plan/table_sizes.h"
#include "plan/updated_ids.h"

namespace hotrow {
namespace {

/// Ranks that open a model while it is replaced may get different versions, and then try again.
StartingPoint open_on_all_ranks(const Path& path, Job& job) {
  constexpr int kMostOpenings = 8;
  for (int opening = 1;; ++opening) {
    StartingPoint model(path, job.rank(), job.ranks());
    if (job.is_alone()) return model;
    const std::string own = model.checksum();
    if (std::ranges::count(job.all_gather(own, "--init_from"), own) == job.ranks()) return model;
    if (opening == kMostOpenings) {
      require_agreement(job, {{"the checksum of --init_from", own}},
                        "Give every rank the same weights.");
    }
  }
}

/// The latest checkpoint with --resume, or else --init_from.
Start find_start(const TrainOptions& options, Job& job, Console& console) {
  const OutputOptions& output = options.output;
  if (output.resume && output.directory) {
    const Checkpoints checkpoints(*output.directory, output.checkpoints_kept, job);
    if (auto latest = checkpoints.find_latest(console)) {
      Start start{std::move(latest->model), latest->state};
      const Manifest& saved = *start.manifest();
      if (options.init_from &&
          (saved.training.contains(Update::kOrigin) || !saved.events_file.empty()))
        start.first = open_on_all_ranks(*options.init_from, job);
      return start;
    }
    console.say("There is no checkpoint in {} yet, so --resume starts afresh.",
                output.directory->native());
  }
  if (!options.init_from) return {};
  job.now_doing("checking --init_from");
  StartingPoint model = open_on_all_ranks(*options.init_from, job);
  if (!model.edits().empty()) console.say("Note: {}", model.edits());
  return {std::move(model)};
}

/// The data's own, or else those of a saved model of the same numbering.
std::optional<HeldFile> id_values_of(const DataOptions& data, const Inputs& inputs,
                                     const Start& start) {
  const std::string numbering = inputs.splits.first().id_numbering();
  if (numbering.empty() || numbering == kRawNumbering) return std::nullopt;
  if (const std::optional<Path> path = find_id_values(data)) {
    if (HeldFile file(*path); IdValues::numbering_of(file.tensors()) == numbering) return file;
    throw DataError(
        "{}: it does not belong to the data beside it. Remove it, or prepare the data again.",
        path->native());
  }
  const Manifest* saved = start.manifest();
  if (saved == nullptr || saved->id_values_file.empty() || saved->id_numbering != numbering)
    return std::nullopt;
  return start.model->files().at(saved->id_values_file);
}

}  // namespace

RunSetup::RunSetup(TrainOptions options, int ranks, Job& job, Console& console)
    : options_(std::move(options)), ranks_(ranks), job_(job), console_(console) {
  start = find_start(options_, job, console);
  remote_data_ = copy_remote_data(options_.data, job, console);
  options_.data.columns.has_conversion =
      options_.model.network[&ModelConfig::multi_task] == MultiTask::kEsmm;
  const bool may_change = !start.state && options_.loop.epochs > 0 && !options_.preset;
  if (auto surveyed =
          TableInputs::survey(options_.data, start.manifest(), may_change, job, console)) {
    table.emplace(std::move(*surveyed));
    facts_.columns = table->columns();
  }
  schema_ = table ? table->columns().schema() : criteo_schema();
  if (start.state) {
    facts_.resumed_batch = start.state->global_batch;
    facts_.resumed_averages = start.state->has_averages();
  }
  const ModelOptions& model = options_.model;
  if (model.multi_hot_sizes || model.multi_hot_distribution || model.exact_multi_hot ||
      model.pooling)
    facts_.has_expanded_bags = has_expanded_bags(options_.data, model.multi_hot_sizes);
  resolve();
  for (const std::string& note : settings.notes) console.say("Note: {}", note);
}

void RunSetup::resolve() {
  settings = resolve_settings(options_, schema_, start.manifest(), ranks_, facts_);
}

EventData RunSetup::saved_events() const {
  EventData saved = start.model ? start.model->event_data(&table->columns()) : EventData();
  if (!start.state) return saved;
  // A checkpoint's events include this run's own, and lack some that its first rows had.
  saved.events = start.first ? start.first->event_data().events : EventLog();
  return saved;
}

void RunSetup::open_data() {
  if (table) table->events().open_side_tables(table->columns(), saved_events());
  Splits splits = open_splits(settings, table ? &*table : nullptr, job_, console_);
  if (table) {
    facts_.columns = table->columns();
    table->events().add_facts(facts_);
    facts_.has_moved_numbers = table->has_moved_numbers();
  }
  if (splits.train) facts_.training_rows = splits.train->rows();
  resolve();
  keep_resumed_settings();
  inputs = plan_passes(std::move(splits), settings, console_);
  if (table) {
    inputs->columns = table->columns();
    inputs->clock = table->clock();
  }
  if (!table && job_.is_leader()) inputs->id_values = id_values_of(settings.data, *inputs, start);
  add_statistics(*inputs, settings, table ? &*table : nullptr,
                 start.model ? &*start.model : nullptr, job_, console_);
  settings.model.dense_features = std::ssize(schema_.dense);
  if (const auto& statistics = inputs->statistics) {
    settings.model.dense_features += statistics->plan.inputs();
    if (auto& budget = settings.ranks.memory_budget)
      *budget -= std::min(statistics->bytes(), *budget / 4);
  }
  if (const auto share = settings.rate_change_point) {
    // train_torchrec.py changes the rate after this step, counted from 0.
    const double last_step = inputs->train.rows * *share / settings.global_batch;
    settings.schedule.change_step = static_cast<int64_t>(last_step) + 2;
  }
}

void RunSetup::skip_data() {
  keep_resumed_settings();
}

void RunSetup::keep_resumed_settings() {
  if (!start.state) return;
  const TrainingState& resumed = *start.state;
  settings.extends_vocabularies = false;
  if (resumed.global_batch != settings.global_batch) {
    console_.say("Note: the run keeps the checkpoint's global batch size of {}, instead of {}.",
                 format_count(resumed.global_batch), format_count(settings.global_batch));
    settings.global_batch = resumed.global_batch;
  }
  if (const NumberType saved = start.manifest()->model.embedding.row_type;
      saved != settings.model.embedding.row_type) {
    throw OptionError(
        "--resume cannot go on: --embedding_dtype was {} and is now {}. Restore that, or start a "
        "new run from the checkpoint's weights with --init_from.",
        name_of(saved), name_of(settings.model.embedding.row_type));
  }
  if (settings.ranks.fit != Fit::kShrink) return;
  console_.say("--fit shrink keeps what it picked for the checkpoint.");
  const auto optimizer = resumed.fixed.find("the optimiser");
  if (settings.optimizer.kind == OptimizerKind::kAdagrad && optimizer != resumed.fixed.end() &&
      optimizer->second == name_of(OptimizerKind::kRowwiseAdagrad))
    settings.optimizer.kind = OptimizerKind::kRowwiseAdagrad;
}

WorkspaceShape shape_of(const Settings& settings, Precision precision, const Inputs* inputs,
                        int ranks) {
  WorkspaceShape shape{settings.model,
                       {precision, settings.optimizer, static_cast<float>(settings.clip_grad_norm),
                        settings.dropout, settings.embedding_regularizer,
                        static_cast<float>(std::log(1 / settings.data.undersampling_rate)),
                        settings.averages_weights},
                       {1, std::vector<BagLengths>(settings.model.embedding.features.size(), 1)},
                       1};
  if (inputs == nullptr) {
    for (FeatureConfig& table : shape.config.embedding.features)
      if (settings.ranks.fit == Fit::kShrink) table.rows = 1;
    return shape;
  }
  shape.capacity = inputs->capacity(ranks);
  // Later epochs see the same ids, unless the first left some rows out.
  const Pass& train = inputs->train;
  const bool is_whole = train.data != nullptr && train.rows == train.data->rows();
  shape.most_steps =
      settings.has_first_weights ? 0 : train.batches() * (is_whole ? 1 : settings.epochs);
  return shape;
}

std::optional<IdMap> RunSetup::saved_ids() const {
  std::optional<IdMap> ids = start.model ? start.model->vocabularies() : std::nullopt;
  if (!ids || !table || !settings.update) return ids;
  return vocabularies_for(*ids, *start.manifest()->columns, table->columns());
}

std::vector<int64_t> RunSetup::saved_rows(const IdMap& ids) const {
  const std::optional<IdMap> saved = saved_ids();
  if (!saved) return ids.table_rows();
  return saved
      ->filtered(
          [&](int64_t feature, int64_t id) { return ids.row_of(feature, id) != IdMap::kRareRow; })
      .table_rows();
}

void RunSetup::open_ledger() {
  if (!inputs || !job_.is_leader()) return;
  if (start.model) inputs->ledger = start.model->ledger(schema_);
  const bool counts = settings.fits_vocabularies || settings.extends_vocabularies;
  const bool saves = settings.saves_update_state && settings.output.directory &&
                     !settings.model.predicts_next_item();
  if (!saves && !settings.update) inputs->ledger.reset();
  if (!inputs->ledger && counts && (saves || settings.update))
    inputs->ledger.emplace(std::ssize(schema_.sparse));
}

IdMap RunSetup::choose_tables(const Dataset* train, const Backend& backend,
                              absl::FunctionRef<TableRoom()> room) {
  std::optional<Shrinker> shrinker;
  if (settings.ranks.fit == Fit::kShrink && !start.state)
    shrinker.emplace(settings, room(), backend.kind() == "cpu");
  open_ledger();
  const bool has_catalogue = settings.model.predicts_next_item();
  IdMap ids = settings.model.embedding.sharing_tables(size_tables(
      {has_catalogue ? table->events().counted_rows() : train, saved_ids(), start.model.has_value(),
       shrinker ? &*shrinker : nullptr, inputs && inputs->statistics, inputs ? &*inputs : nullptr},
      settings, job_, console_));
  if (has_catalogue) open_catalogue(ids);
  if (settings.update && settings.extends_vocabularies) forget_statistics(*inputs, settings, job_);
  if (table && inputs) inputs->events = table->events().data();
  return ids;
}

void RunSetup::open_catalogue(const IdMap& ids) {
  EventInputs& events = table->events();
  const auto drawing_from = [&](const std::shared_ptr<const Catalogue>& catalogue) {
    return [catalogue, key = RandomKey{static_cast<uint64_t>(settings.loop.seed)}.at(kCandidates),
            count = settings.model.candidates,
            hides_seen = settings.excludes_seen](int64_t step, Batch& batch) {
      batch.choice.hides_seen = hides_seen;
      catalogue->draw(key.at(step), count, batch.choice);
    };
  };
  // An update's rows are only some of the model's events.
  if (settings.update) events.count_all_events(ids);
  const auto catalogue = inputs->catalogue =
      events.catalogue(table->columns(), ids,
                       settings.epochs > 0 && !settings.update ? inputs->train.data : nullptr);
  inputs->train.add_choice = drawing_from(catalogue);
  if (settings.trains_on_held_out) {
    if (!settings.update) events.count_all_events(ids);
    inputs->held_out.add_choice = drawing_from(events.catalogue(table->columns(), ids, nullptr));
  }
  inputs->val.add_choice = inputs->test.add_choice = [catalogue](int64_t /*step*/, Batch& batch) {
    catalogue->prepare_to_score(batch);
  };
}

Placement with_spill_directory(Placement placement, const DataOptions& options) {
  for (GroupPlacement& group : placement.groups) {
    if (group.spill.slots > 0 && group.spill.directory.empty())
      group.spill.directory = cache_directory(options);
  }
  return placement;
}

}  // namespace hotrow
