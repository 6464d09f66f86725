#include "plan/run_setup.h"

#include <cmath>

#include "base/text.h"
#include "inputs/host_parsing.h"
#include "options/agreement.h"
#include "plan/table_sizes.h"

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

}  // namespace

Start find_start(const TrainOptions& options, Job& job, Console& console) {
  const OutputOptions& output = options.output;
  if (output.resume && output.directory) {
    const Checkpoints checkpoints(*output.directory, output.checkpoints_kept, job);
    if (auto latest = checkpoints.find_latest(console))
      return {std::move(latest->model), latest->state};
    console.say("There is no checkpoint in {} yet, so --resume starts afresh.",
                output.directory->native());
  }
  if (!options.init_from) return {};
  job.now_doing("checking --init_from");
  StartingPoint model = open_on_all_ranks(*options.init_from, job);
  if (!model.edits().empty()) console.say("Note: {}", model.edits());
  return {std::move(model)};
}

void keep_resumed_settings(const TrainOptions& options, const Start& start, Settings& settings,
                           Console& console) {
  if (!start.state) return;
  const TrainingState& resumed = *start.state;
  settings.extends_vocabularies = false;
  if (resumed.global_batch != settings.global_batch) {
    console.say("Note: the checkpoint's batches of {} over all ranks stay, in place of {}.",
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
  if (options.ranks.fit != Fit::kShrink) return;
  console.say("--fit shrink keeps what it picked for the checkpoint.");
  const auto optimizer = resumed.fixed.find("the optimiser");
  if (settings.optimizer.kind == OptimizerKind::kAdagrad && optimizer != resumed.fixed.end() &&
      optimizer->second == name_of(OptimizerKind::kRowwiseAdagrad))
    settings.optimizer.kind = OptimizerKind::kRowwiseAdagrad;
}

WorkspaceShape shape_of(const TrainOptions& options, const Settings& settings, Precision precision,
                        const Inputs* inputs, int ranks) {
  WorkspaceShape shape{
      settings.model,
      {precision, settings.optimizer, static_cast<float>(options.optimizer.clip_grad_norm),
       settings.dropout, settings.embedding_regularizer,
       static_cast<float>(std::log(1 / options.data.undersampling_rate))},
      {1, std::vector<BagLengths>(settings.model.embedding.features.size(), 1)},
      1};
  if (inputs == nullptr) {
    for (FeatureConfig& table : shape.config.embedding.features)
      if (options.ranks.fit == Fit::kShrink) table.rows = 1;
    return shape;
  }
  shape.capacity = inputs->capacity(ranks);
  // Later epochs see the same ids, unless the first left some rows out.
  const Pass& train = inputs->train;
  const bool is_whole = train.data != nullptr && train.rows == train.data->rows();
  shape.most_steps = options.init_from ? 0 : train.batches() * (is_whole ? 1 : settings.epochs);
  return shape;
}

IdMap choose_tables(const TrainOptions& options, const Start& start, const Dataset* train,
                    const Backend& backend, absl::FunctionRef<TableRoom()> room, Settings& settings,
                    Job& job, Console& console) {
  std::optional<Shrinker> shrinker;
  if (options.ranks.fit == Fit::kShrink && !start.state)
    shrinker.emplace(options, settings, room(), backend.kind() == "cpu");
  return size_tables(options,
                     {train, start.model ? start.model->vocabularies() : std::nullopt,
                      start.model.has_value(), shrinker ? &*shrinker : nullptr},
                     settings, job, console);
}

Placement with_spill_directory(Placement placement, const DataOptions& options) {
  for (GroupPlacement& group : placement.groups) {
    if (group.spill.slots > 0 && group.spill.directory.empty())
      group.spill.directory = cache_directory(options);
  }
  return placement;
}

}  // namespace hotrow
