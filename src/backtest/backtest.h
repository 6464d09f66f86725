#pragma once

#include "base/console.h"
#include "dist/job.h"
#include "options/options.h"

// `hotrow backtest`. docs/guides/updating.md describes its options and its results.

namespace hotrow {

struct BacktestOptions {
  TrainOptions train;
  std::optional<double> every, first;  ///< In seconds.
  std::optional<LayerSizes> update_every;
  std::optional<int64_t> retrain_every;
};

void add_backtest_options(OptionTable& table, BacktestOptions& options);

/// All ranks call it. Returns a signal that stopped it, or 0.
int backtest(const BacktestOptions& options, Job& job, Console& console);

}  // namespace hotrow
