#pragma once

#include <cstdint>
#include <limits>

namespace hotrow {

/// Linear warm-up, a plateau, then quadratic decay, as in dlrm_main.py.
struct RateSchedule {
  double rate = 0;
  int64_t warmup_steps = 0;
  int64_t decay_start = 0;
  int64_t decay_steps = 0;
  /// From this step on, `changed_rate` stands in for `rate`.
  int64_t change_step = std::numeric_limits<int64_t>::max();
  double changed_rate = 0;

  /// Steps count from 1, and run on across epochs.
  double at(int64_t step) const;
};

}  // namespace hotrow
