#include "spec/idle_options.h"

#include <fmt/format.h>

#include <ranges>

namespace hotrow {

std::vector<std::string> options_without_effect(const TrainOptions& options,
                                                const Settings& settings, const DataFacts& facts,
                                                int ranks) {
  std::vector<std::string> notes = options.without_effect;
  const auto note = [&](bool given, const char* flag, bool applies, const char* reason) {
    if (given && !applies) notes.push_back(fmt::format("--{} changes nothing: {}.", flag, reason));
  };
  const DataOptions& data = options.data;
  const ModelOptions& model = options.model;
  const OptimizerOptions& optimizer = options.optimizer;
  const LoopOptions& loop = options.loop;
  const bool is_table = facts.is_table();
  const bool is_next_item = settings.model.predicts_next_item();
  const bool multi_hot = settings.model.embedding.expands_ids();
  const bool has_val = settings.has_validation;
  const bool has_test = !data.is_text() || !data.test.empty();
  const bool expanded = facts.has_expanded_bags;
  const char* const one_hot =
      expanded ? "the data's bags are expanded already" : "no --multi_hot_sizes is above 1";

  for (const NetworkSetting& setting : network_settings()) {
    const bool suits_task = setting.suits_task(settings.model);
    note(model.network.values.contains(setting.name), setting.name, suits_task,
         is_next_item ? "it is for rankers" : "it is for --task next_item");
    if (!setting.only_for || !suits_task) continue;
    note(model.network.values.contains(setting.name), setting.name,
         setting.applies_to(settings.model),
         fmt::format("--interaction_type is not {}", name_of(*setting.only_for)).c_str());
  }
  const MultiTask multi_task = settings.model.multi_task;
  note(model.network[&ModelConfig::multi_task].has_value(), "multi_task",
       settings.model.labels.size() > 1, "there is one label");
  note(model.network[&ModelConfig::experts].has_value(), "num_experts",
       multi_task == MultiTask::kMmoe || multi_task == MultiTask::kPle,
       "--multi_task is neither mmoe nor ple");
  note(data.id_statistics == true, "id_statistics", settings.may_choose_statistics,
       "only a new model that uses hotrow's own defaults (the recipe), with no embedding table "
       "sizes given, can have them");
  note(data.id_statistics == false, "id_statistics", !options.init_from,
       "a saved model keeps the inputs that it has");
  constexpr const char* kForUpdates =
      "it is for an update of a saved model (--init_from) that uses hotrow's own defaults (the "
      "recipe)";
  note(data.forget_after.has_value(), "forget_after", settings.update.has_value(), kForUpdates);
  note(data.forget_after && settings.update, "forget_after", settings.extends_vocabularies,
       "the embedding tables' sizes are fixed");
  note(options.accept_worse, "accept_worse", settings.update.has_value(), kForUpdates);
  note(options.given.contains("ranking_cutoff"), "ranking_cutoff",
       is_next_item || (is_table && !facts.columns->group.empty()), "there is no --group_column");
  note(data.exclude_seen.has_value(), "exclude_seen", is_next_item, "it is for --task next_item");
  for (const char* name : {"encoder_layers", "attention_heads"}) {
    note(is_next_item && model.network.values.contains(name), name,
         settings.model.encoder != Encoder::kTwoTower, "two_tower has no attention");
  }
  const auto is_multiclass = [&](int64_t label) {
    return settings.model.labels[label].label.kind == TaskKind::kMulticlass;
  };
  note(!data.columns.group.empty(), "group_column",
       !std::ranges::all_of(std::views::iota(int64_t{0}, settings.model.labels.size()),
                            is_multiclass),
       is_next_item ? "it is for rankers" : "a multiclass label gives no order to rank a group by");
  note(model.multi_hot_distribution.has_value(), "multi_hot_distribution_type", multi_hot, one_hot);
  note(model.exact_multi_hot.has_value(), "exact_multi_hot", multi_hot, one_hot);
  note(model.pooling.has_value(), "pooling", multi_hot || expanded || is_table, one_hot);
  note(optimizer.learning_rate.has_value(), "learning_rate", loop.epochs > 0, "--epochs is 0");
  note(options.ranks.fsdp, "fsdp", ranks > 1, "there is one rank");
  note(options.ranks.sharding != Sharding::kAuto, "sharding", ranks > 1, "there is one rank");
  note(options.output.tensorboard, "tensorboard", options.output.is_kept(),
       "there is no --output_dir");
  note(options.output.log_params, "log_params", loop.epochs > 0, "--epochs is 0");
  note(!data.train.empty(), "train_data", loop.epochs > 0 || settings.fits_vocabularies,
       "--epochs is 0, and only --val_data and --test_data are scored");
  note(model.num_embeddings.has_value(), "num_embeddings", !model.num_embeddings_per_feature,
       "--num_embeddings_per_feature is given too");
  note(data.min_count.has_value(), "min_count",
       settings.fits_vocabularies || settings.extends_vocabularies ||
           options.ranks.fit == Fit::kShrink,
       "the embedding tables' sizes are already fixed");
  note(data.npy_layout.has_value(), "dataset_name", data.npy_directory || data.npz_directory,
       "it is the layout of --in_memory_binary_criteo_path");
  note(data.val_fraction > 0, "val_fraction", settings.holds_out,
       "rows are held out only from --train_data, and only without --val_data");
  note(data.skip_bad_rows, "skip_bad_rows", data.is_text(),
       "it is for --train_data, --val_data and --test_data");
  note(data.columns.is_given(), "label or another column option", is_table,
       "this data has no named columns");
  note(data.cache_dir.has_value(), "cache_dir",
       data.is_text() || data.binary_path || settings.fits_vocabularies ||
           options.ranks.fit != Fit::kAuto || options.ranks.memory_budget,
       "only text and Parquet are cached");
  note(optimizer.epsilon.has_value(), "eps", settings.optimizer.kind != OptimizerKind::kSgd,
       "the optimiser is SGD");
  note(optimizer.decay_start > 0, "lr_decay_start", optimizer.decay_steps > 0,
       "--lr_decay_steps is 0");
  note(optimizer.change_point.has_value(), "lr_change_point", optimizer.change_lr,
       "--change_lr is not given");
  note(optimizer.rate_after_change.has_value(), "lr_after_change_point", optimizer.change_lr,
       "--change_lr is not given");
  note(loop.validation_frequency > 0, "validation_freq_within_epoch", has_val,
       "there is no --val_data");
  note(loop.limit_val_batches > 0, "limit_val_batches", has_val, "there is no --val_data");
  note(loop.limit_test_batches > 0, "limit_test_batches", has_test, "there is no --test_data");
  return notes;
}

}  // namespace hotrow
