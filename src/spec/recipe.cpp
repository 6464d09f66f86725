#include "spec/recipe.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "options/option_table.h"

namespace hotrow {

bool names_reference_model(const ModelOptions& options) {
  const auto interaction = options.network[&ModelConfig::interaction];
  return interaction && interaction != InteractionType::kDeepFm;
}

bool follows_recipe(const TrainOptions& options, const Manifest* saved, bool is_table) {
  if (options.preset) return false;
  if (is_table) return true;
  if (options.init_from && saved == nullptr) return false;
  // TorchRec's scripts lack these.
  ModelOptions model = options.model;
  OptimizerOptions optimizer = options.optimizer;
  if (!names_reference_model(model)) model.network.values.erase("interaction_type");
  for (const NetworkSetting& setting : network_settings()) {
    if (!setting.is_torchrecs) model.network.values.erase(setting.name);
  }
  model.embedding_dtype.reset();
  optimizer.dropout.reset();
  optimizer.average_weights.reset();
  optimizer.embedding_regularizer.reset();
  return options.data.is_text() && model == ModelOptions{} && optimizer == OptimizerOptions{} &&
         (saved == nullptr || saved->has_own_design());
}

std::optional<std::string> note_on_recipe(const TrainOptions& options, const Manifest* saved,
                                          bool is_table) {
  const TrainOptions bare{.data = options.data, .init_from = options.init_from};
  if (options.loop.epochs == 0 || !follows_recipe(bare, saved, is_table)) return std::nullopt;
  if (options.preset)
    return "--preset turns off hotrow's own defaults (the recipe): options that are not given have "
           "that script's defaults.";
  if (follows_recipe(options, saved, is_table)) {
    if (!names_reference_model(options.model)) return std::nullopt;
    return fmt::format(
        "--interaction_type turns off hotrow's own defaults (the recipe) for the model and its "
        "optimiser, which get TorchRec's defaults: far larger layers, and no dropout or "
        "regulariser. {}",
        options.model.network[&ModelConfig::interaction] == InteractionType::kDcn
            ? "The recipe's model is a dcn already, so leave the option out to keep it."
            : "--help shows both sets of defaults, and you can set any of those options yourself.");
  }
  std::vector<std::string> flags;
  for (const auto& [name, values] : options.given) {
    TrainOptions alone = bare;
    OptionTable table;
    add_train_options(table, alone);
    const auto option = std::ranges::find(table.options(), name, &Option::name);
    if (option == table.options().end()) continue;
    option->set(values);
    if (!follows_recipe(alone, saved, is_table)) flags.push_back("--" + name);
  }
  if (flags.empty()) return std::nullopt;
  return fmt::format(
      "{} turn{} off hotrow's own defaults (the recipe) for Criteo's data, so options that are not "
      "given have TorchRec's defaults. --help shows both sets.",
      fmt::join(flags, ", "), flags.size() == 1 ? "s" : "");
}

Recipe recipe_for(const Schema& schema, int64_t training_rows, int64_t global_batch) {
  const int64_t features = std::max<int64_t>(std::ssize(schema.sparse), 1);
  const int64_t dim = features > 32 ? 8 : 16;
  const int64_t rows = std::max<int64_t>(training_rows, 1);
  const bool is_large = rows >= 200'000;
  const auto root = static_cast<uint64_t>(std::sqrt(rows));
  const int64_t batch =
      global_batch > 0 ? global_batch
                       : std::clamp<int64_t>(std::bit_floor(is_large ? 2 * root : root), 32, 8192);
  const int64_t steps = ceil_div(rows, batch);
  return {.embedding_dim = dim,
          .dense_width = 64,
          .hidden_layers = is_large ? LayerSizes{256, 128} : LayerSizes{128, 64},
          .dcn_layers = 2,
          .dcn_rank = std::min<int64_t>(dim * (1 + std::ssize(schema.sparse)), is_large ? 64 : 32),
          // It needs the whole batch at once, which costs a large batch its speed.
          .normalization = is_large ? Normalization::kNone : Normalization::kBatch,
          .initial_bound = 0.01F,
          .dropout = is_large ? 0.1 : 0.3,
          // A sample's share of the gradient falls with the batch size, and so must this.
          .embedding_regularizer = (is_large ? 0.25 : 2) / batch,
          .optimizer = OptimizerKind::kAdagrad,
          .learning_rate = 0.02,
          .global_batch = batch,
          .min_count_with_statistics = is_large ? 5 : 20,
          .most_epochs = std::clamp<int64_t>(20'000 / steps, 10, 200),
          .patience = std::clamp<int64_t>(ceil_div(400, steps), steps > 2000 ? 1 : 2, 20),
          // Plateaus come where a few ids must learn to interact, and steps are cheap there.
          .plateau_patience =
              std::min<int64_t>(int64_t{2400} * 12 / std::max<int64_t>(features, 12) / steps, 30),
          .unvalidated_epochs = std::clamp<int64_t>(300 / steps, 1, 20)};
}

Recipe next_item_recipe(const DataFacts& facts, int64_t global_batch) {
  const double steps = std::max<int64_t>(facts.training_steps, 1);
  const double windows = std::max<int64_t>(facts.training_rows, 1);
  const int64_t items = std::max<int64_t>(facts.items, 1);
  const bool is_small = items <= 2048;
  const double steps_in_batch = std::clamp(4 * std::sqrt(steps), 256.0, 32768.0);
  const int64_t batch = std::max<int64_t>(std::llround(steps_in_batch * windows / steps), 8);
  // The fewer events an item has, the sooner they are learned by heart.
  const double dropout = std::clamp(0.6 - 0.125 * std::log(steps / items / 10), 0.15, 0.6);
  // Memory and the search's time follow the width, which counts in a very large catalogue.
  return {.embedding_dim = is_small || items > 500'000 ? 64 : 128,
          .dense_width = 1,
          .initial_bound = 0.035F,
          .dropout = std::round(20 * dropout) / 20,
          .embedding_regularizer = std::min(40 / steps, 4e-4),
          .optimizer = OptimizerKind::kAdam,
          .learning_rate = 0.002,
          .global_batch = global_batch > 0 ? global_batch : batch,
          .most_epochs = std::clamp<int64_t>(std::llround(5e7 / steps), 10, 200),
          .patience = 5,
          .unvalidated_epochs = std::clamp<int64_t>(std::llround(2e7 / steps), 5, 20),
          .encoder_layers = 2,
          .candidates = is_small ? round_up(items, 32) : 1024,
          .temperature = is_small ? 0.1 : 0.07,
          .halves_rate = true};
}

}  // namespace hotrow
