#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"
#include "task/labels.h"

namespace arrow {
class Array;
}

namespace hotrow {

/// What `predict` writes: keys, then a prediction for each label or class. It appears whole or not
/// at all.
class ScoreFile {
 public:
  using Keys = std::vector<std::shared_ptr<arrow::Array>>;

  /// Parquet or TSV if the name ends so, and otherwise CSV.
  static std::unique_ptr<ScoreFile> create(const Path& path, std::vector<std::string> keys,
                                           const Labels& labels, bool escapes_formulas);
  virtual ~ScoreFile() = default;

  /// `predictions` is [rows, outputs]. NaN, for a row that was skipped, leaves its cell empty.
  virtual void append(const Keys& keys, std::span<const double> predictions) = 0;
  virtual void commit() = 0;

  /// Cells that got an apostrophe before them, since a spreadsheet would have run them.
  int64_t escaped() const { return escaped_; }

 protected:
  int64_t escaped_ = 0;
};

}  // namespace hotrow
