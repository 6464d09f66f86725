#pragma once

#include "features/drift/column_watch.h"
#include "features/raw_rows.h"
#include "serve/scorer.h"

namespace hotrow {

/// Gives the ids of scored rows their statistics and table rows, and meanwhile notices where the
/// data is unlike the model's training data. Threads may give it rows at once.
class ScoringWatch {
 public:
  explicit ScoringWatch(const Scorer& scorer);

  /// `batches` have the rows of `raw` in order, which was encoded from `cells`.
  void map_ids(std::span<Batch> batches, const RawRows& raw, const RowBlock& cells);
  /// For Criteo's rows. `first_row` is the batch's place in its source.
  void map_ids(Batch& batch, int64_t first_row);
  /// Comes between files or calls, whose rows have the same numbers.
  void next_source() { ++source_; }

  /// Counts the rows of another watch too.
  void absorb(const ScoringWatch& other) { columns_.absorb(other.columns_); }

  ColumnWatch& columns() { return columns_; }
  const Manifest& model() const { return scorer_.manifest(); }
  /// Of all rows so far.
  std::vector<std::string> warnings() const;

 private:
  uint64_t place_of(int64_t row) const;
  std::string list_item(const CellColumn& lists, int64_t feature, int64_t row, int64_t id) const;

  const Scorer& scorer_;
  ColumnWatch columns_;
  Columns reading_;  ///< The model's way of reading cells, without any column.
  uint64_t source_ = 0;
};

}  // namespace hotrow
