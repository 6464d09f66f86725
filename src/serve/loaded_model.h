#pragma once

#include <variant>

#include "base/forks.h"
#include "serve/recommending.h"
#include "serve/score_values.h"

namespace hotrow {

/// A saved model for a front end to keep. It keeps its files' contents, so that the directory may
/// be replaced or removed. Any number of threads may score at once, with one copy of the weights.
class LoadedModel {
 public:
  using Value = std::variant<int64_t, std::string>;

  /// `options` name the model, and say how it is to score.
  explicit LoadedModel(ScoringOptions options);

  const Manifest& manifest() const { return scorer_.manifest(); }
  const std::vector<std::string>& notes() const { return scorer_.notes(); }
  const HeldFiles& files() const;

  /// [rows, outputs]
  std::vector<double> predict(const std::vector<TableSource>& data, Console& console);
  /// The same for [rows, columns()] values.
  std::vector<double> predict(std::span<const CellValue> values);
  /// Of the rows that were given as values, by calls that have returned since the last of this.
  std::vector<std::string> take_warnings();
  const std::vector<std::string>& columns() const { return columns_; }
  /// With the training's column of weights, unless `weight_column` names one.
  Metrics evaluate(const std::vector<TableSource>& data, const std::string& weight_column,
                   Console& console);
  /// Of a next-item model, what `hotrow recommend` writes. It takes only the frames of the options'
  /// scorer.
  Frame recommend(RecommendOptions options, Console& console);
  /// Writes the directory `path`, whole or not at all, with `estimator` as its kEstimatorFile.
  void save(const Path& path, bool overwrite, std::string_view estimator) const;

  /// [rows, dim]
  std::vector<float> table(int64_t number) const;
  /// The values that have a row of their own. Throws if ids are taken modulo the table's size.
  std::map<Value, int64_t> vocabulary(int64_t number) const;

 private:
  /// What one call at a time scores with.
  struct Seat {
    explicit Seat(const Scorer& scorer) : session(scorer) {}

    Recommender& recommender() {
      return made_recommender ? *made_recommender : made_recommender.emplace(session);
    }

    ScoringSession session;
    std::optional<Recommender> made_recommender;
    ValueScorer values{session};
  };
  using TakenSeat = std::unique_ptr<Seat, std::function<void(Seat*)>>;

  /// A free one, or else a new one. It also gives this thread the model's number of threads.
  TakenSeat take_seat();

  ScoringOptions options_;
  Scorer scorer_;
  std::vector<std::string> columns_;
  int threads_;
  /// A child of a fork lacks the seats that were taken, and makes its own.
  ForkSafeMutex seating_;
  std::vector<std::unique_ptr<Seat>> free_seats_;
};

}  // namespace hotrow
