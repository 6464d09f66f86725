#pragma once

#include "task/binary/auc.h"

namespace hotrow {

/// Counts rows by their logit, in a fixed amount of memory.
class ScoreHistogram {
 public:
  void add(float logit, float label);
  /// Sets the accuracy and the bands, over all ranks. They all call it.
  void describe(Job& job, Metrics& metrics) const;

 private:
  static constexpr int kBinsPerUnit = 256;
  static constexpr int kBinsBelowZero = 16 * kBinsPerUnit;

  /// Each has its upper edge, so that a logit of 0 predicts no click.
  std::vector<ScoreBand> bins_{2 * size_t{kBinsBelowZero}};
};

}  // namespace hotrow
