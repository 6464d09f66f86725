#pragma once

#include "task/task.h"

namespace hotrow {

/// One way to keep a model, and how it did in each scored period.
struct Strategy {
  enum Kind { kNever, kUpdate, kRetrain };

  Kind kind = kNever;
  int64_t every = 0;  ///< Periods.
  std::vector<std::vector<Headline>> periods;
  int64_t runs = 0, kept_starts = 0;
  double seconds = 0;  ///< Of those runs.

  std::string name() const;
};

struct Estimate {
  double mean = 0;
  std::optional<double> error;  ///< The standard error, which one period does not give.
};

struct BacktestResults {
  std::string data;
  std::vector<std::string> periods;  ///< The scored ones.
  std::vector<int64_t> rows;
  int64_t first_periods = 0, first_rows = 0;  ///< That the first model trained on.
  double first_seconds = 0;
  std::vector<Strategy> strategies;  ///< The first is never to retrain.

  /// Those of the first period, for their names.
  const std::vector<Headline>& figures() const { return strategies.front().periods.front(); }
  /// Over the periods that define it.
  std::optional<Estimate> mean(const Strategy& strategy, size_t figure) const;
  /// The same for its difference from the first strategy's, period by period.
  std::optional<Estimate> difference(const Strategy& strategy, size_t figure) const;
  std::optional<double> difference_in(size_t period, const Strategy& strategy, size_t figure) const;
};

}  // namespace hotrow
