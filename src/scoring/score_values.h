#pragma once

#include <variant>

#include "columns/features.h"
#include "scoring/scoring_watch.h"

namespace hotrow {

/// A cell that a program holds in memory: missing, a number, or text as a file would have it.
using CellValue = std::variant<std::monostate, int64_t, double, std::string_view>;

/// Scores rows that are in memory, with no file format between.
class ValueScorer {
 public:
  explicit ValueScorer(Scorer& scorer);

  /// A row has a value for each, in this order.
  const std::vector<std::string>& columns() const { return columns_; }
  /// [rows, labels] probabilities of `values`, which is [rows, columns].
  std::vector<double> predict(std::span<const CellValue> values);
  /// How the rows since the last call of this are unlike the training data.
  std::vector<std::string> take_warnings();

 private:
  std::vector<Batch> table_batches(std::span<const CellValue> values, int64_t first_row);
  std::vector<Batch> criteo_batches(std::span<const CellValue> values, int64_t first_row);

  Scorer& scorer_;
  std::unique_ptr<ScoringWatch> watch_;
  std::optional<Features> features_;
  std::vector<std::string> columns_;
};

}  // namespace hotrow
