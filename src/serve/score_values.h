#pragma once

#include <variant>

#include "features/features.h"
#include "serve/scoring_watch.h"

namespace hotrow {

/// A cell that a program holds in memory: missing, a number, or text as a file would have it.
using CellValue = std::variant<std::monostate, int64_t, double, std::string_view>;

/// Scores rows that are in memory, with no file format between.
class ValueScorer {
 public:
  explicit ValueScorer(ScoringSession& session);

  /// A row has a value for each, in this order.
  static std::vector<std::string> columns_of(const Manifest& manifest);
  /// [rows, outputs] predictions of `values`, which is [rows, columns].
  std::vector<double> predict(std::span<const CellValue> values);
  /// Of the rows since the last call of this.
  std::unique_ptr<ScoringWatch> take_watch() {
    return std::exchange(watch_, std::make_unique<ScoringWatch>(scorer_));
  }

 private:
  std::vector<Batch> table_batches(std::span<const CellValue> values, int64_t first_row);
  std::vector<Batch> criteo_batches(std::span<const CellValue> values, int64_t first_row);

  ScoringSession& session_;
  const Scorer& scorer_;
  std::unique_ptr<ScoringWatch> watch_;
  std::optional<Features> features_;
  std::vector<std::string> columns_;
  /// Of a table: each word of a raw row that is read, with its place among `columns_`.
  std::vector<std::pair<int64_t, size_t>> slots_;
};

}  // namespace hotrow
