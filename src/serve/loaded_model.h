#pragma once

#include <variant>

#include <omp.h>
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
  const Scorer& scorer() const { return scorer_; }
  const ScoringOptions& options() const { return options_; }
  const HeldFiles& files() const;

  /// [rows, outputs]
  std::vector<double> predict(const std::vector<TableSource>& data, Console& console);
  /// The same for rows in memory. Where `inspect` is given, it gets a watch that has only these
  /// rows, and that has sampled their unknown values if it `wants_samples`.
  std::vector<double> predict(const GivenRows& rows,
                              const std::function<void(ScoringWatch&)>& inspect = {},
                              bool wants_samples = true);
  /// Of the rows in memory that nothing inspected, from calls that have returned since the last of
  /// this.
  std::vector<std::string> take_warnings();
  const std::vector<InputColumn>& columns() const { return columns_; }
  /// With the training's column of weights, unless `weight_column` names one.
  Metrics evaluate(const std::vector<TableSource>& data, const std::string& weight_column,
                   Console& console);
  /// Of a next-item model, what `hotrow recommend` writes. It takes only the frames of the options'
  /// scorer.
  Frame recommend(RecommendOptions options, Console& console);
  /// Lends `work` a next-item model's recommender, which nothing else uses meanwhile.
  void with_recommender(absl::FunctionRef<void(Recommender&)> work);
  /// Makes and tries all that so many calls at once need, which their first would otherwise wait
  /// for.
  void prepare_for(int64_t calls);
  /// Writes the directory `path`, whole or not at all, with `estimator` as its kEstimatorFile.
  void save(const Path& path, bool overwrite, std::string_view estimator) const;

  /// [rows, dim]
  std::vector<float> table(int64_t number) const;
  /// The values that have a row of their own. Throws if ids are taken modulo the table's size.
  std::map<Value, int64_t> vocabulary(int64_t number) const;

 private:
  /// What one call at a time scores with.
  struct Seat {
    Seat(const Scorer& scorer, const std::vector<InputColumn>& columns)
        : session(scorer), values(session, columns), watch(scorer), own_watch(scorer) {}

    ScoringSession session;
    std::optional<Recommender> recommender;
    ValueScorer values;
    ScoringWatch watch, own_watch;  ///< Of many calls, and of one.
  };
  using TakenSeat = std::unique_ptr<Seat, std::function<void(Seat*)>>;

  /// A free one, or else a new one. It also gives this thread the model's number of threads.
  TakenSeat take_seat();
  Recommender& recommender_of(Seat& seat);

  ScoringOptions options_;
  Scorer scorer_;
  std::vector<InputColumn> columns_;
  int threads_;
  /// A child of a fork lacks the seats that were taken, and makes its own.
  ForkSafeMutex seating_;
  std::vector<std::unique_ptr<Seat>> free_seats_;
  std::shared_ptr<Recommender::Items> items_;  ///< Those of the first recommender, for the others.
};

/// For a library, which leaves the calling thread's number of OpenMP threads as it found it.
struct KeptThreadCount {
  int threads = omp_get_max_threads();
  ~KeptThreadCount() { omp_set_num_threads(threads); }
};

}  // namespace hotrow
