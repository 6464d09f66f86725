#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "data/dataset.h"
#include "dist/job.h"

namespace hotrow {

/// A few figures that stand for a split's rows as a model gets them, in their order. They do not
/// depend on the files' names or format, or on the number of threads and ranks.
struct DataDigest {
  /// Sums over the rows, in which each value is mixed with its position.
  struct Column {
    uint64_t hash = 0;  ///< Of ids and labels.
    /// Dense values and weights went through a logarithm or a division, whose last bit may differ
    /// between machines. They get a sum with random signs, which can be compared within rounding.
    double sum = 0;
    double squares = 0;
  };

  int64_t rows = 0;
  int64_t most_rows = 0;  ///< Of more rows than this, stretches spread over all of them are read.
  std::map<std::string, Column> columns;  ///< The rows' weights have the empty name.

  /// All ranks call it. Empty if a row cannot be read, which is left for training to report.
  static std::optional<DataDigest> of(const Dataset& data, int64_t most_rows, Job& job);

  /// The names of those that differ from another digest's with the same `most_rows`.
  std::vector<std::string> other_columns(const DataDigest& other) const;
};

}  // namespace hotrow
