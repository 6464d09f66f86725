#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "data/table/table_file.h"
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
  /// One with no predictions.
  static std::unique_ptr<ScoreFile> create(const Path& path, std::vector<std::string> keys,
                                           bool escapes_formulas) {
    return create(path, std::move(keys), Labels(), escapes_formulas);
  }
  virtual ~ScoreFile() = default;

  /// `predictions` is [rows, outputs]. NaN, for a row that was skipped, leaves its cell empty.
  virtual void append(const Keys& keys, std::span<const double> predictions) = 0;
  virtual void commit() = 0;

  /// Says how many cells got an apostrophe before them, since a spreadsheet would have run them.
  void note_escapes(Console& console) const;

 protected:
  int64_t escaped_ = 0;
};

/// Throws unless `output` can be written, is none of the `inputs`, and is new or may be replaced.
void check_output(const Path& output, const std::vector<TableSource>& inputs, bool overwrite);

}  // namespace hotrow
