#pragma once

#include "train/run.h"

namespace hotrow {

/// The steps that a run takes at least, unless it is stopped.
int64_t fewest_steps(const Run& run);

/// How many validation rows a measurement scores in each of its passes. 0 leaves that part out.
struct WorthRows {
  int64_t for_features = 0;
  int64_t for_ids = 0;
  bool is_run_too_short = false;  ///< To measure each feature of a model this large.
  int64_t for_final_features = 0;

  /// The final figures are the ones that users act on, so they may get more rows.
  WorthRows at_end() const {
    return {for_final_features, for_ids, is_run_too_short, for_final_features};
  }

  /// From the planned work, never from the clock or the ranks, so that the figures repeat.
  /// `judges_ids` is whether the run is long enough for a warning about them.
  static WorthRows affordable(const Run& run, bool judges_ids);
};

struct MeasuredWorth {
  Worth worth;
  int stop_signal = 0;  ///< If one cut it short. `worth` is then empty.
};

/// Scores samples of the validation rows as they are, and with features shuffled. All ranks call it
/// and get the same. It changes nothing that training depends on.
MeasuredWorth measure_worth(const Run& run, const WorthRows& rows);

void print_worth(const Worth& worth, const Labels& labels, Console& console);

}  // namespace hotrow
