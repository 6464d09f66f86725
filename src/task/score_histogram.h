#pragma once

#include "task/metrics.h"

namespace hotrow {

class Job;

/// Adds up labels and predictions by the model's output, in a fixed amount of memory.
class ScoreHistogram {
 public:
  void add(float output, double label, double prediction);
  /// Over all ranks. They all call it.
  std::vector<ScoreBand> bands(Job& job) const;

 private:
  static constexpr int kBinsPerUnit = 256;
  static constexpr int kBinsBelowZero = 16 * kBinsPerUnit;

  std::vector<ScoreBand> bins_{2 * size_t{kBinsBelowZero}};
};

}  // namespace hotrow
