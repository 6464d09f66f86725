#pragma once

#include "train/run.h"

namespace hotrow {

struct Evaluation {
  std::optional<Metrics> metrics;  ///< Empty if a signal cut it short.
  int stop_signal = 0;
};

/// Scores each row of the pass once, on one of the ranks, and prints the metrics. `split` is "val"
/// or "test". It changes nothing that training depends on.
Evaluation evaluate(const Run& run, const Pass& pass, const std::string& split);

/// The outputs of the pass on all ranks, in an order that depends only on the pass and the ranks.
/// Empty on all or on none: if an output is not finite, or after a signal, which it sets.
std::optional<ScoredRows> score_rows(const Run& run, const Pass& pass, int& stop_signal);

}  // namespace hotrow
