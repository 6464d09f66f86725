#pragma once

#include <optional>
#include <string>
#include <vector>

#include "options/options.h"
#include "saved/manifest.h"
#include "spec/recipe.h"
#include "spec/schedule.h"
#include "spec/update.h"

// From what the user asked for to what will run: defaults, and checks between options. No later
// stage sees the options.

namespace hotrow {

struct Settings {
  /// With `fits_vocabularies`, tables have one row each until the data has been counted.
  ModelConfig model;
  bool fits_vocabularies = false;
  Optimizer optimizer;
  RateSchedule schedule;  ///< The step of its change is set once the data is open.
  bool shuffle = false;
  int64_t global_batch = 0;  ///< Over all ranks.
  int64_t global_test_batch = 0;
  /// A sentence for each option that was given and changes nothing.
  std::vector<std::string> notes;
  int64_t epochs = 1;
  /// Above 0, the best epoch is kept, and this many that are no better end the run.
  bool halves_rate = false;  ///< As in Recipe.
  int64_t patience = 0;
  int64_t plateau_patience = 0;  ///< Stands in for that, if it is more, while they are no worse.
  bool holds_out = false;        ///< Whether validation rows are taken from the training data.
  bool has_validation = false;
  bool extends_vocabularies = false;
  int64_t min_count = 5;
  int64_t min_count_with_statistics = 5;  ///< For a column with many rare ids.
  float dropout = 0;
  float embedding_regularizer = 0;
  bool averages_weights = false;
  bool may_choose_statistics = false;  ///< For a new model. A saved one keeps its own.
  bool checks_health = true;
  bool excludes_seen = true;  ///< For a next-item model.
  double clip_grad_norm = 0;
  std::optional<double> rate_change_point;  ///< The share of the first epoch before the change.
  /// A validation with this much of the named figure ends the run.
  std::optional<std::pair<std::string, double>> target;

  std::optional<Update> update;
  bool is_resumed = false;
  bool accepts_worse = false;
  bool saves_update_state = false;
  /// Whether a last pass goes over the rows that were held out.
  bool trains_on_held_out = false;

  // These have no default that depends on anything else.
  DataOptions data;
  LoopSettings loop;
  OutputOptions output;
  RankOptions ranks;

  // What the user chose, where a later stage would choose otherwise or has to record it.
  bool has_first_weights = false;
  bool has_table_sizes = false;
  bool has_row_type = false;
  std::optional<LayerSizes> given_bag_sizes;
  std::optional<double> given_epsilon;
  GivenOptions given;

  /// What later updates of its model go on with.
  Habits habits() const;
  std::vector<int64_t> table_rows() const;
  void set_table_rows(const std::vector<int64_t>& rows);
};

/// Needs no data, so that a bad option is refused before any is parsed. A saved model gives the
/// model's options; giving others is an error.
Settings resolve_settings(const TrainOptions& options, const Schema& schema, const Manifest* saved,
                          int ranks, const DataFacts& facts = {});

}  // namespace hotrow
