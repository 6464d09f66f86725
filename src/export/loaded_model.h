#pragma once

#include <mutex>
#include <variant>

#include "export/saved_weights.h"
#include "scoring/score_values.h"
#include "scoring/scoring.h"

namespace hotrow {

/// A saved model for a front end to keep. It keeps its files' contents, so that the directory may
/// be replaced or removed. Any thread may call it; scoring calls take turns.
class LoadedModel {
 public:
  using Value = std::variant<int64_t, std::string>;

  /// `options` name the model, and say how it is to score.
  explicit LoadedModel(ScoringOptions options);

  const Manifest& manifest() const { return scorer_.manifest(); }
  const Device& device() const { return scorer_.device(); }
  /// Names what was edited in its manifest, if anything was.
  const std::string& edits() const { return scorer_.saved().edits(); }
  const HeldFiles& files() const;

  /// [rows, labels]
  std::vector<double> predict(const std::vector<TableSource>& data, Console& console);
  /// The same for [rows, columns()] values.
  std::vector<double> predict(std::span<const CellValue> values);
  /// Of the rows that were given as values.
  std::vector<std::string> take_warnings();
  const std::vector<std::string>& columns() const { return values_.columns(); }
  /// With the training's column of weights, unless `weight_column` names one.
  Metrics evaluate(const std::vector<TableSource>& data, const std::string& weight_column,
                   Console& console);
  /// Writes the directory `path`, whole or not at all, with `estimator` as its kEstimatorFile.
  void save(const Path& path, bool overwrite, std::string_view estimator) const;

  /// [rows, dim]
  std::vector<float> table(int64_t number) const;
  /// The values that have a row of their own. Throws if ids are taken modulo the table's size.
  std::map<Value, int64_t> vocabulary(int64_t number) const;

 private:
  /// Also gives this thread the model's number of threads.
  std::unique_lock<std::mutex> take_turn();

  ScoringOptions options_;
  Scorer scorer_;
  ValueScorer values_{scorer_};
  int threads_;
  HeldFiles files_;
  SavedWeights weights_;
  std::mutex scoring_;
};

}  // namespace hotrow
