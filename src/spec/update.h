#pragma once

#include "spec/recipe.h"

namespace hotrow {

/// How a model was first trained, which its updates go on with. An option that is given to an
/// update holds for that one alone.
struct Habits {
  OptimizerKind optimizer = OptimizerKind::kAdagrad;
  double learning_rate = 0, dropout = 0, embedding_regularizer = 0;
  int64_t global_batch = 1;
  std::optional<int64_t> min_count;  ///< Only if it was given.
  bool shrinks = false;              ///< Under --fit shrink.

  void add_to(std::map<std::string, std::string>& training) const;
};

/// What a run that goes on from a saved model by the recipe knows of that model.
struct Update {
  /// Keys of a manifest's `training`.
  static constexpr const char* kRows = "rows";
  static constexpr const char* kEarlierRows = "earlier_rows";
  static constexpr const char* kRelearns = "relearns";
  static constexpr const char* kOrigin = "update_of";
  static constexpr const char* kScore = "val_score";

  /// `saved` is the model, or the checkpoint if `facts` has one. Nothing for a checkpoint of a run
  /// that is no update.
  static std::optional<Update> of(const Manifest& saved, const Schema& schema,
                                  const DataFacts& facts);

  /// Lays the habits over the recipe for the new rows. A `global_batch` above 0 is the user's.
  void adapt(Recipe& recipe, const Schema& schema, int64_t new_rows, int64_t global_batch) const;

  Habits habits;
  int64_t earlier_rows = 0;  ///< That the model has learned from.
  /// Whether there is so much to learn that validation chooses the epochs. Otherwise there is one.
  bool relearns = false;
};

}  // namespace hotrow
