#pragma once

#include "features/features.h"
#include "serve/given_rows.h"
#include "serve/scoring_watch.h"

namespace hotrow {

/// Scores rows that are in memory, with no file format between.
class ValueScorer {
 public:
  /// `columns` are the model's input_columns(), and must outlive it.
  ValueScorer(ScoringSession& session, const std::vector<InputColumn>& columns);

  /// [rows, outputs] predictions. `watch` counts the rows' values.
  std::vector<double> predict(const GivenRows& given, ScoringWatch& watch);

 private:
  std::vector<Batch> table_batches(const GivenRows& given, int64_t first, int64_t count,
                                   ScoringWatch& watch) const;
  std::vector<Batch> criteo_batches(const GivenRows& given, int64_t first, int64_t count,
                                    ScoringWatch& watch) const;

  ScoringSession& session_;
  const Scorer& scorer_;
  const std::vector<InputColumn>& columns_;
  std::optional<Features> features_;
};

}  // namespace hotrow
