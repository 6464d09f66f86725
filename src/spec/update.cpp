#include "spec/update.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include "base/error.h"
#include "base/text.h"
#include "options/names.h"

namespace hotrow {
namespace {

using Training = std::map<std::string, std::string>;

std::optional<double> number_at(const Training& training, const std::string& key) {
  const auto found = training.find(key);
  if (found == training.end()) return std::nullopt;
  if (double value = 0; absl::SimpleAtod(found->second, &value) && value >= 0 && value < 1e18)
    return value;
  throw DataError("The saved model's manifest has {} for its {}. Copy the model again.",
                  quote(found->second), key);
}

/// Earlier releases saved only the steps and the batch, and took a few epochs.
int64_t rows_learned(const Training& training) {
  const double samples =
      number_at(training, "steps").value_or(0) * number_at(training, "batch_size").value_or(0);
  return std::llround(number_at(training, Update::kRows).value_or(std::min(samples / 4, 1e17)));
}

Habits habits_of(const Manifest& saved, int64_t rows) {
  const Training& training = saved.training;
  const auto batch =
      static_cast<int64_t>(std::clamp(number_at(training, "first_batch_size")
                                          .value_or(number_at(training, "batch_size").value_or(1)),
                                      1.0, 0x1p32));
  const Recipe usual = saved.model.predicts_next_item()
                           ? next_item_recipe({.training_steps = 8 * rows,
                                               .items = saved.model.embedding.features[0].rows},
                                              batch)
                           : recipe_for(saved.schema, rows, batch);
  const auto optimizer = training.find("first_optimizer");
  return {optimizer == training.end()
              ? usual.optimizer
              : from_name<OptimizerKind>(optimizer->second).value_or(usual.optimizer),
          number_at(training, "first_learning_rate").value_or(usual.learning_rate),
          number_at(training, "first_dropout").value_or(usual.dropout),
          number_at(training, "first_embedding_regularizer").value_or(usual.embedding_regularizer),
          batch,
          number_at(training, "first_min_count"),
          training.contains("first_fit")};
}

}  // namespace

void Habits::add_to(Training& training) const {
  training.insert(
      {{"first_optimizer", name_of(optimizer)},
       {"first_learning_rate", fmt::to_string(learning_rate)},
       {"first_dropout", fmt::to_string(static_cast<float>(dropout))},
       {"first_embedding_regularizer", fmt::to_string(static_cast<float>(embedding_regularizer))},
       {"first_batch_size", fmt::to_string(global_batch)}});
  if (min_count) training["first_min_count"] = fmt::to_string(*min_count);
  if (shrinks) training["first_fit"] = name_of(Fit::kShrink);
}

std::optional<Update> Update::of(const Manifest& saved, const Schema& schema,
                                 const DataFacts& facts) {
  if (facts.resumed_batch > 0) {
    const std::optional<double> rows = number_at(saved.training, kEarlierRows);
    if (!rows) return std::nullopt;
    return Update{habits_of(saved, std::llround(*rows)), std::llround(*rows),
                  saved.training.contains(kRelearns)};
  }
  const int64_t rows = rows_learned(saved.training);
  return Update{habits_of(saved, rows), rows,
                schema != saved.schema || schema.labels.empty() || facts.has_moved_numbers ||
                    2 * facts.training_rows > rows};
}

void Update::adapt(Recipe& recipe, const Schema& schema, int64_t new_rows,
                   int64_t global_batch) const {
  const bool is_next_item = schema.labels.empty();
  if (global_batch == 0)
    recipe.global_batch = std::max(habits.global_batch, is_next_item ? 0 : recipe.global_batch);
  recipe.optimizer = habits.optimizer;
  recipe.learning_rate = habits.learning_rate;
  recipe.dropout = habits.dropout;
  recipe.embedding_regularizer = habits.embedding_regularizer;
  recipe.patience = std::min<int64_t>(recipe.patience, 3);
  if (is_next_item) return;
  recipe.embedding_regularizer *= 1.0 * habits.global_batch / recipe.global_batch;
  recipe.min_count_with_statistics =
      recipe_for(schema, earlier_rows + new_rows, 0).min_count_with_statistics;
  recipe.plateau_patience = 0;
}

}  // namespace hotrow
