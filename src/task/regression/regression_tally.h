#pragma once

#include "task/score_histogram.h"
#include "task/task.h"

namespace hotrow {

constexpr const char* kRmse = "rmse";
constexpr const char* kMae = "mae";
/// One minus the squared error over that of predicting these rows' mean.
constexpr const char* kR2 = "r2";
constexpr const char* kDeviance = "deviance";

/// A regression's figures, in the label's own unit and in a fixed amount of memory.
class RegressionTally final : public Tally {
 public:
  explicit RegressionTally(const Task& task) : task_(task), term_(task.loss()) {}

  void add(const ScoredRow& row) override;
  Metrics metrics(Job& job) override;

 private:
  /// On the scale of a batch, which keeps the squares exact.
  struct Sums {
    double weight = 0, labels = 0, label_squares = 0, errors = 0, error_sizes = 0;
    double error_squares = 0, deviance = 0, loss = 0, constant_loss = 0;

    Sums plus(const Sums& other, double factor) const;
    Sums operator+(const Sums& other) const { return plus(other, 1); }
  };

  const Task& task_;
  LossTerm term_;
  Sums plain_, weighted_;
  ScoreHistogram histogram_;
};

}  // namespace hotrow
