#include "spec/schedule.h"

#include <algorithm>

namespace hotrow {

double RateSchedule::at(int64_t step) const {
  constexpr double kLeastDecayedRate = 1e-7;
  const double base = step >= change_step ? changed_rate : rate;
  if (step < warmup_steps) return base * step / warmup_steps;
  if (decay_steps == 0 || step < decay_start) return base;
  const double left = std::max<double>(1, decay_start + decay_steps - step) / decay_steps;
  return std::max(kLeastDecayedRate, base * left * left);
}

}  // namespace hotrow
