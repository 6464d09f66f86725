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

}  // namespace hotrow
