#pragma once

#include <absl/functional/function_ref.h>

#include "base/console.h"
#include "data/table/table_file.h"
#include "options/options.h"
#include "serve/score_file.h"
#include "serve/scorer.h"

// `hotrow predict` and `hotrow eval`. docs/guides/scoring.md describes their options.

namespace hotrow {

struct ScoringOptions {
  std::optional<Path> model;
  std::vector<std::string> data;
  std::optional<Path> output;
  bool overwrite = false;
  bool skip_bad_rows = false;
  bool print_progress = true;
  ScorerOptions scorer;
  std::vector<std::string> keys;
  bool escape_formulas = true;
  std::string weight_column, group_column;
  SpellingOptions spellings;
  std::optional<Split> split;
  int64_t ranking_cutoff = LabelTallies::kCutoff;
};

// `hotrow recommend` has these two too.
void add_reading_options(OptionTable& table, ScoringOptions& options);
void add_escape_option(OptionTable& table, ScoringOptions& options);

void add_predict_options(OptionTable& table, ScoringOptions& options);
void add_eval_options(OptionTable& table, ScoringOptions& options);

/// Says where the model runs, and gives its notes.
void announce_scorer(const Scorer& scorer, const ScoringOptions& options, Console& console);

/// Writes a row of predictions for each row of the data, in order.
void predict_files(const ScoringOptions& options, Console& console);
void evaluate_files(const ScoringOptions& options, Console& console);

/// Takes the keys of some rows, and [rows, outputs] predictions: NaN for a row that was skipped.
using ScoreSink = absl::FunctionRef<void(const ScoreFile::Keys&, std::span<const double>)>;

// The same for a model that is already loaded.
/// Returns the number of rows that it scored.
int64_t predict_rows(ScoringSession& session, const std::vector<TableSource>& files,
                     const ScoringOptions& options, Console& console, ScoreSink sink);
Metrics evaluate_rows(ScoringSession& session, const std::vector<TableSource>& files,
                      const ScoringOptions& options, Console& console);

}  // namespace hotrow
