#include "spec/settings.h"

#include <fmt/format.h>

#include <algorithm>

#include "backend/sequences.h"
#include "base/error.h"
#include "spec/idle_options.h"

namespace hotrow {
namespace {

constexpr int64_t kRandomDataTableRows = 100'000;

template <class T>
std::string option_text(const T& value) {
  if constexpr (Named<T>) {
    return name_of(value);
  } else if constexpr (std::ranges::range<T>) {
    if (value.size() > 4 && std::ranges::count(value, value.front()) == std::ssize(value)) {
      return fmt::format("{} for all {}", option_text(value.front()), value.size());
    }
    std::string text;
    for (const auto& item : value) text += (text.empty() ? "" : ",") + option_text(item);
    return text;
  } else {
    return fmt::format("{}", value);
  }
}

template <class T>
std::vector<T> column_of(const EmbeddingConfig& embedding, T FeatureConfig::* field) {
  std::vector<T> values;
  values.reserve(embedding.features.size());
  for (const FeatureConfig& table : embedding.features) values.push_back(table.*field);
  return values;
}

ModelConfig default_model(const ModelOptions& options, const Schema& schema, const Labels& labels) {
  const auto dense_layers = options.network[&ModelConfig::dense_layers];
  const int64_t dim = options.embedding_dim.value_or(dense_layers ? dense_layers->back() : 64);
  ModelConfig model{.dense_features = std::ssize(schema.dense),
                    .labels = labels,
                    .embedding = {.dim = dim},
                    .dense_layers = {512, 256, dim},
                    .over_layers = {512, 512, 256, labels.outputs()},
                    .dcn_layers = 3,
                    .dcn_rank = 512,
                    .branch1_layers = {2048, 2048},
                    .branch2_layers = {2048, 2048}};
  for (const std::string& feature : schema.sparse) model.embedding.features.push_back({feature, 1});
  return model;
}

ModelConfig recipe_model(const ModelOptions& options, const Schema& schema, const Labels& labels,
                         const Recipe& recipe) {
  ModelOptions sized = options;
  if (!sized.embedding_dim && !sized.network[&ModelConfig::dense_layers])
    sized.embedding_dim = recipe.embedding_dim;
  ModelConfig model = default_model(sized, schema, labels);
  model.dense_layers = {recipe.dense_width, model.embedding.dim};
  model.over_layers = recipe.hidden_layers;
  model.over_layers.push_back(labels.outputs());
  model.interaction = InteractionType::kDcn;
  model.dcn_layers = recipe.dcn_layers;
  model.dcn_rank = recipe.dcn_rank;
  model.dcn_structure = DcnStructure::kParallel;
  model.normalization = recipe.normalization;
  if (labels.size() > 1) model.multi_task = MultiTask::kTowers;
  model.starts_at_rates = true;
  model.encoder_layers = recipe.encoder_layers;
  model.attention_heads = ceil_div(model.embedding.dim, Attention::kWidestHead);
  while (model.embedding.dim % model.attention_heads != 0) ++model.attention_heads;
  model.candidates = recipe.candidates;
  model.temperature = recipe.temperature;
  for (FeatureConfig& table : model.embedding.features) table.initial_bound = recipe.initial_bound;
  return model;
}

/// Lays the options that were given over a model's.
class ModelOverlay {
 public:
  ModelOverlay(ModelConfig& model, bool is_saved) : model_(model), is_saved_(is_saved) {}

  template <class T>
  void set(const char* flag, const std::optional<T>& given, T& value) const {
    if (!given) return;
    if (is_saved_ && *given != value) {
      throw OptionError(
          "--{} is {}, but the saved model has {}. Leave the option out to keep the "
          "model's.",
          flag, option_text(*given), option_text(value));
    }
    value = *given;
  }

  /// With `one_for_all`, a single value goes for every table.
  template <class T>
  void set_per_table(const char* flag, std::optional<std::vector<T>> given,
                     T FeatureConfig::* field, bool one_for_all) const {
    if (!given) return;
    auto& tables = model_.embedding.features;
    if (one_for_all && given->size() == 1) given = std::vector(tables.size(), given->front());
    if (given->size() != tables.size()) {
      throw OptionError("--{} has {} values, but the data has {} sparse features. Give one each.",
                        flag, given->size(), tables.size());
    }
    std::vector<T> values = column_of(model_.embedding, field);
    set(flag, given, values);
    for (size_t i = 0; i < tables.size(); ++i) tables[i].*field = values[i];
  }

 private:
  ModelConfig& model_;
  bool is_saved_;
};

void apply_model_options(const ModelOptions& given, ModelConfig& model, bool is_saved) {
  const ModelOverlay overlay(model, is_saved);
  EmbeddingConfig& embedding = model.embedding;
  if (given.num_embeddings_per_feature) {
    overlay.set_per_table("num_embeddings_per_feature", given.num_embeddings_per_feature,
                          &FeatureConfig::rows, false);
  } else if (given.num_embeddings) {
    overlay.set_per_table<int64_t>("num_embeddings", LayerSizes{*given.num_embeddings},
                                   &FeatureConfig::rows, true);
  }
  overlay.set_per_table("pooling", given.pooling, &FeatureConfig::pooling, true);
  overlay.set_per_table("multi_hot_sizes", given.multi_hot_sizes, &FeatureConfig::multi_hot_size,
                        false);
  // A saved model's rows are converted.
  embedding.row_type = given.embedding_dtype.value_or(embedding.row_type);
  overlay.set("embedding_dim", given.embedding_dim, embedding.dim);
  overlay.set("multi_hot_distribution_type", given.multi_hot_distribution,
              embedding.multi_hot_distribution);
  overlay.set("exact_multi_hot", given.exact_multi_hot, embedding.exact_multi_hot);
  for (const NetworkSetting& setting : network_settings()) {
    if (!setting.suits_task(model)) continue;
    std::visit([&](auto field) { overlay.set(setting.name, given.network[field], model.*field); },
               setting.field);
  }
}

/// Gives a saved model the features and the labels of an update.
void change_inputs(const Schema& before, const Schema& schema, ModelConfig& model) {
  std::vector<FeatureConfig> features;
  for (const std::string& name : schema.sparse) {
    const auto saved = std::ranges::find(model.embedding.features, name, &FeatureConfig::feature);
    const bool is_new = saved == model.embedding.features.end();
    features.push_back(is_new
                           ? FeatureConfig{.feature = name,
                                           .rows = model.embedding.features.front().rows,
                                           .initial_bound = recipe_for(schema, 0, 0).initial_bound}
                           : *saved);
  }
  model.embedding.features = std::move(features);
  model.dense_features += std::ssize(schema.dense) - std::ssize(before.dense);
  model.over_layers.back() = model.labels.outputs();
  if (std::min(before.labels.size(), schema.labels.size()) == 1)
    model.multi_task = MultiTask::kShared;
  model.starts_at_rates = true;
}

void resolve_model(const TrainOptions& options, const Schema& schema, const Manifest* saved,
                   const DataFacts& facts, const Recipe* recipe, Settings& settings) {
  ModelOptions given = options.model;
  // The same command must be able to go on from a model that it shrank.
  if (saved != nullptr && settings.ranks.fit == Fit::kShrink &&
      (!saved->vocabulary_file.empty() || options.data.is_random())) {
    given.num_embeddings.reset();
    given.num_embeddings_per_feature.reset();
  }
  const bool sized = given.num_embeddings || given.num_embeddings_per_feature;
  const bool has_other_inputs = saved != nullptr && saved->schema != schema;
  if (has_other_inputs && !(settings.update && saved->columns)) {
    throw OptionError("The saved model has other columns than this data. Use its data.");
  }
  if (saved != nullptr && sized && !saved->vocabulary_file.empty()) {
    throw OptionError(
        "The saved model maps ids to embedding rows by vocabularies, which fix its table sizes. "
        "Leave out --num_embeddings and --num_embeddings_per_feature.");
  }
  const Labels labels = facts.columns ? facts.columns->labels() : Labels(schema.labels);
  settings.model = saved != nullptr ? saved->model : default_model(options.model, schema, labels);
  settings.model.labels = labels;
  if (has_other_inputs) change_inputs(saved->schema, schema, settings.model);
  if (saved == nullptr && recipe != nullptr)
    settings.model = recipe_model(options.model, schema, labels, *recipe);
  if (facts.columns) settings.model.take_roles(*facts.columns);
  for (size_t slot = 0; facts.columns && slot < schema.sparse.size(); ++slot) {
    const Column& column = facts.columns->used[slot];
    const bool is_new = saved == nullptr || saved->columns->twin_of(column) == nullptr;
    if (is_new && column.role == Role::kList && column.history_of.empty())
      settings.model.embedding.features[slot].pooling = Pooling::kMean;
  }
  if (facts.has_expanded_bags) given.multi_hot_sizes.reset();
  apply_model_options(given, settings.model, saved != nullptr);
  if (saved == nullptr && settings.model.interaction == InteractionType::kDeepFm) {
    // Its rows reach the logit with no layer between, so those of a small table must start small
    // too.
    for (FeatureConfig& table : settings.model.embedding.features)
      table.initial_bound = recipe_for(schema, 0, 0).initial_bound;
  }
  if (saved == nullptr && !sized) {
    settings.fits_vocabularies = !options.data.is_random();
    for (FeatureConfig& table : settings.model.embedding.features) {
      table.rows = settings.fits_vocabularies ? 1 : kRandomDataTableRows;
    }
  }
  settings.may_choose_statistics = recipe != nullptr && settings.fits_vocabularies &&
                                   !options.init_from && options.data.id_statistics != false &&
                                   labels.size() > 0;
  check_model_config(settings.model);
}

OptimizerKind optimizer_kind(const OptimizerOptions& given) {
  if (given.adagrad == true &&
      (given.kind == OptimizerKind::kSgd || given.kind == OptimizerKind::kAdam)) {
    throw OptionError("--adagrad contradicts --optimizer {}. Give one.", name_of(*given.kind));
  }
  // In TorchRec's command lines, a rate without --adagrad is meant for SGD.
  const bool sgd = !given.adagrad.value_or(!given.learning_rate);
  return given.kind.value_or(sgd ? OptimizerKind::kSgd : OptimizerKind::kAdagrad);
}

void resolve_optimizer(const OptimizerOptions& given, const Recipe* recipe, Settings& settings) {
  const OptimizerKind kind = recipe != nullptr && !given.kind && !given.adagrad
                                 ? recipe->optimizer
                                 : optimizer_kind(given);
  settings.dropout =
      static_cast<float>(given.dropout.value_or(recipe != nullptr ? recipe->dropout : 0));
  settings.embedding_regularizer = static_cast<float>(
      given.embedding_regularizer.value_or(recipe != nullptr ? recipe->embedding_regularizer : 0));
  settings.averages_weights = given.average_weights.value_or(recipe != nullptr);
  settings.optimizer = {kind, static_cast<float>(given.epsilon.value_or(1e-8))};
  double default_rate = kind == OptimizerKind::kSgd ? 1 : 0.01;
  if (kind == OptimizerKind::kAdam) default_rate = 0.001;
  if (recipe != nullptr && kind == recipe->optimizer) default_rate = recipe->learning_rate;
  settings.schedule = {given.learning_rate.value_or(default_rate), given.warmup_steps,
                       given.decay_start, given.decay_steps};
  settings.clip_grad_norm = given.clip_grad_norm;
  if (given.change_lr) {
    settings.rate_change_point = given.change_point.value_or(0.8);
    settings.schedule.changed_rate = given.rate_after_change.value_or(3.0);
  }
  if (given.decay_steps > 0 && given.decay_start < given.warmup_steps) {
    throw OptionError(
        "Learning rate warmup must finish before the decay starts: --lr_warmup_steps is {} and "
        "--lr_decay_start is {}. Raise --lr_decay_start to {} or more.",
        given.warmup_steps, given.decay_start, given.warmup_steps);
  }
}

void resolve_loop(const TrainOptions& options, const DataFacts& facts, const Recipe* recipe,
                  int ranks, Settings& settings) {
  const LoopOptions& loop = options.loop;
  const DataOptions& data = options.data;
  const bool chooses_epochs = recipe != nullptr && !options.given.contains("epochs") &&
                              loop.epochs == LoopOptions().epochs && !loop.limit_train_batches;
  settings.holds_out =
      !data.train.empty() && data.val.empty() &&
      (data.val_fraction ? *data.val_fraction > 0
                         : (facts.is_table() && loop.epochs > 0) || chooses_epochs);
  settings.has_validation = !data.is_text() || !data.val.empty() || settings.holds_out;
  const std::optional<Update>& update = settings.update;
  settings.epochs = loop.epochs;
  if (chooses_epochs && (!update || update->relearns)) {
    const bool can_choose =
        settings.has_validation && loop.evaluate_on_epoch_end && loop.limit_val_batches != 0;
    settings.epochs = can_choose ? recipe->most_epochs : recipe->unvalidated_epochs;
    settings.patience = can_choose ? recipe->patience : 0;
    settings.plateau_patience = recipe->plateau_patience;
    settings.halves_rate = can_choose && recipe->halves_rate;
  }
  settings.global_batch = recipe != nullptr ? recipe->global_batch : loop.batch_size * ranks;
  settings.global_test_batch =
      loop.test_batch_size ? *loop.test_batch_size * ranks : settings.global_batch;
  // The latest rows say most about the next ones.
  const bool has_order = update || (facts.is_table() && !facts.columns->time.empty());
  settings.trains_on_held_out = settings.holds_out && has_order && recipe != nullptr &&
                                !data.val_fraction && data.undersampling_rate == 1 &&
                                !loop.limit_train_batches && !loop.time_budget;
  const auto min_count = data.min_count || !update ? data.min_count : update->habits.min_count;
  settings.min_count = min_count.value_or(settings.min_count);
  settings.min_count_with_statistics = min_count.value_or(
      recipe != nullptr ? recipe->min_count_with_statistics : settings.min_count);
  if (loop.validation_auroc) settings.target = {"auroc", *loop.validation_auroc};
}

void settle_events(const TrainOptions& options, const Manifest* saved, Settings& settings) {
  const auto refuse = [](bool is_given, const char* option, const char* with) {
    if (is_given) throw OptionError("{} cannot go with {}. Leave it out.", option, with);
  };
  refuse(options.output.collect_multi_hot_stats && !settings.model.embedding.histories().empty(),
         "--collect_multi_hot_freqs_stats", "histories");
  if (!settings.model.predicts_next_item()) return;
  constexpr const char* kWhy = "--task next_item, which needs an embedding row for every item";
  refuse(settings.has_table_sizes, "--num_embeddings", kWhy);
  refuse(options.ranks.fit == Fit::kShrink, "--fit shrink", kWhy);
  refuse(options.data.min_count > 1, "--min_count", kWhy);
  refuse(options.loop.time_budget.has_value(), "--time_budget", "--task next_item");
  refuse(options.data.undersampling_rate < 1, "--undersampling_rate", "--task next_item");
  refuse(options.preset.has_value(), "--preset", "--task next_item");
  settings.min_count = 1;
  settings.checks_health = false;
  settings.excludes_seen =
      options.data.exclude_seen.value_or(saved == nullptr || saved->excludes_seen());
}

void check_sources(const TrainOptions& options, const DataFacts& facts, const Settings& settings) {
  const DataOptions& data = options.data;
  const Labels& labels = settings.model.labels;
  if (data.undersampling_rate < 1 && labels.size() > 1) {
    throw OptionError("--undersampling_rate needs a single label, and there are {}. Leave it out.",
                      labels.size());
  }
  if (data.undersampling_rate < 1 && (!labels.are_all_binary() || labels[0].label.is_soft))
    throw OptionError("--undersampling_rate needs a label of 0 or 1. Leave it out.");
  if (data.is_text() + !!data.npy_directory + !!data.npz_directory + !!data.binary_path > 1) {
    throw OptionError(
        "--in_memory_binary_criteo_path, --synthetic_multi_hot_criteo_path and --binary_path each "
        "bring all three splits, so none goes with another, or with --train_data, --val_data or "
        "--test_data. Give one or the other.");
  }
  if (data.train.empty() && data.is_text() && options.init_from && settings.fits_vocabularies) {
    throw OptionError(
        "A single weights file in --init_from does not say how ids map to embedding rows. Give the "
        "--num_embeddings or --num_embeddings_per_feature that it was trained with; dlrm_main.py's "
        "default is 100000.");
  }
  if (data.is_text() && data.train.empty() &&
      (options.loop.epochs > 0 || settings.fits_vocabularies)) {
    throw OptionError(
        "There is data to evaluate but none to train on. Add --train_data, or score a saved model "
        "with --init_from DIR --epochs 0.");
  }
  if ((options.output.resume || options.output.checkpoint_every > 0) && !options.output.is_kept()) {
    throw OptionError(
        "--checkpoint_every and --resume keep checkpoints in --output_dir. Give one.");
  }
  if (data.forget_after && settings.update && (!facts.is_table() || facts.columns->time.empty())) {
    throw OptionError(
        "--forget_after measures time by the data's time column, and there is none. Give "
        "--time_column, or limit the embedding tables with --fit shrink and --memory_budget.");
  }
  const LoopOptions& loop = options.loop;
  const bool validates = settings.has_validation && loop.limit_val_batches != 0 &&
                         (loop.evaluate_on_epoch_end || loop.validation_frequency > 0);
  if (loop.validation_auroc && !validates) {
    throw OptionError(
        "--validation_auroc could never stop this run, which does not validate. Give --val_data, "
        "and do not switch validation off.");
  }
  bool has_auc = false;
  for (int64_t i = 0; i < labels.size(); ++i) has_auc |= labels[i].label.kind == TaskKind::kBinary;
  if (loop.validation_auroc && !has_auc)
    throw OptionError("--validation_auroc needs a binary label, and there is none. Leave it out.");
  if (!loop.time_budget) return;
  if (!validates || !loop.evaluate_on_epoch_end || loop.epochs == 0) {
    throw OptionError(
        "--time_budget compares models on validation rows, and this run does not train and "
        "validate. Give --val_data or --val_fraction, and leave both switched on.");
  }
  if (options.init_from || options.output.resume || options.output.checkpoint_every > 0) {
    throw OptionError(
        "--time_budget trains new models until its time is up, so it cannot go with --init_from, "
        "--resume or --checkpoint_every. Leave one of them out.");
  }
}

}  // namespace

std::vector<int64_t> Settings::table_rows() const {
  return column_of(model.embedding, &FeatureConfig::rows);
}

Habits Settings::habits() const {
  Habits own =
      update ? update->habits : Habits{optimizer.kind,        schedule.rate, dropout,
                                       embedding_regularizer, global_batch,  data.min_count};
  own.shrinks |= ranks.fit == Fit::kShrink;
  return own;
}

void Settings::set_table_rows(const std::vector<int64_t>& rows) {
  for (size_t i = 0; FeatureConfig & table : model.embedding.features) table.rows = rows[i++];
}

Settings resolve_settings(const TrainOptions& options, const Schema& schema, const Manifest* saved,
                          int ranks, const DataFacts& facts) {
  const bool has_batch_size =
      options.given.contains("batch_size") || options.loop.batch_size != LoopOptions().batch_size;
  const bool is_next_item = schema.labels.empty();
  const bool has_recipe = is_next_item || follows_recipe(options, saved, facts.is_table());
  const std::optional<Update> update = has_recipe && saved != nullptr && options.loop.epochs > 0
                                           ? Update::of(*saved, schema, facts)
                                           : std::nullopt;
  const auto recipe_at = [&](int64_t batch) {
    Recipe recipe = is_next_item ? next_item_recipe(facts, batch)
                                 : recipe_for(schema, facts.training_rows, batch);
    if (update) update->adapt(recipe, schema, facts.training_rows, batch);
    return recipe;
  };
  Recipe suited = recipe_at(has_batch_size ? options.loop.batch_size * ranks : 0);
  if (facts.resumed_batch > 0) {
    // The rest suits the batch that will stay. keep_resumed_settings() says that it does.
    const int64_t wanted = suited.global_batch;
    suited = recipe_at(facts.resumed_batch);
    suited.global_batch = wanted;
    if (!facts.resumed_averages.has_value()) {
      // The checkpoint's release had these defaults for data of every size.
      suited.dropout = 0.1;
      suited.embedding_regularizer = 0.25 / facts.resumed_batch;
      suited.plateau_patience = 0;
    }
  }
  const Recipe* recipe = has_recipe ? &suited : nullptr;
  // With one of TorchRec's networks, the model and its optimiser are the reference's.
  const Recipe* model_recipe =
      names_reference_model(options.model) && !is_next_item ? nullptr : recipe;
  const ModelOptions& model = options.model;
  Settings settings{.update = update,
                    .is_resumed = facts.resumed_batch > 0,
                    .accepts_worse = options.accept_worse,
                    .saves_update_state = options.output.save_update_state.value_or(has_recipe),
                    .data = options.data,
                    .loop = options.loop,
                    .output = options.output,
                    .ranks = options.ranks,
                    .has_first_weights = options.init_from.has_value(),
                    .has_table_sizes = model.num_embeddings || model.num_embeddings_per_feature,
                    .has_row_type = model.embedding_dtype.has_value(),
                    .given_bag_sizes = model.multi_hot_sizes,
                    .given_epsilon = options.optimizer.epsilon,
                    .given = options.given};
  if (update && update->habits.shrinks && options.ranks.memory_budget &&
      !options.given.contains("fit"))
    settings.ranks.fit = Fit::kShrink;
  resolve_model(options, schema, saved, facts, model_recipe, settings);
  resolve_optimizer(options.optimizer, model_recipe, settings);
  resolve_loop(options, facts, recipe, ranks, settings);
  // A checkpoint goes on as it began.
  if (facts.resumed_batch > 0 && !options.optimizer.average_weights)
    settings.averages_weights = facts.resumed_averages.value_or(false);
  // Expanded bags depend on the tables' sizes.
  settings.extends_vocabularies = saved != nullptr && !saved->vocabulary_file.empty() &&
                                  settings.epochs > 0 && !settings.model.embedding.expands_ids();
  settle_events(options, saved, settings);
  check_sources(options, facts, settings);
  settings.shuffle = options.data.shuffle.value_or(options.data.is_text());
  settings.notes = options_without_effect(options, settings, facts, ranks);
  if (auto note = note_on_recipe(options, saved, facts.is_table()); note && !is_next_item)
    settings.notes.push_back(std::move(*note));
  return settings;
}

}  // namespace hotrow
