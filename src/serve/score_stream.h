#pragma once

#include <set>

#include "base/console.h"
#include "data/bad_rows.h"
#include "data/table/table_file.h"
#include "features/features.h"
#include "serve/score_file.h"
#include "serve/scoring_watch.h"

namespace hotrow {

/// Consecutive rows of a file, ready for a Scorer.
struct ScoringBlock {
  std::vector<Batch> batches;
  std::set<int64_t> skipped;  ///< The places of the bad rows, among all of the block's.
  ScoreFile::Keys keys;
};

/// `raw` was encoded from `cells`, and gets the side tables' values here.
std::vector<Batch> batches_of(RawRows& raw, const RowBlock& cells, const Features& features,
                              ScoringWatch& watch);

/// Streams files of any layout that `train` reads, in bounded memory.
struct ScoreStream {
  /// Gives `consume` each block in order, on this thread.
  void read(const std::vector<TableSource>& files,
            absl::FunctionRef<void(const ScoringBlock&)> consume);

  const Scorer& scorer;
  std::optional<Columns> columns;  ///< The model's, with any other weight or group.
  bool needs_labels;
  std::vector<std::string> keys;
  BadRows bad_rows;
  Console& console;
  std::vector<std::string> required;  ///< Columns that a file could otherwise do without.
  std::optional<Split> split;         ///< With one, each source is a whole prepared directory.
};

}  // namespace hotrow
