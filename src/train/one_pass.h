#pragma once

#include "train/run.h"

namespace hotrow {

/// The state of a step that follows so many others, with its own counters at 0.
StepState state_after(int64_t steps);

/// One more pass, which is neither validated nor logged, after `steps` earlier steps. Returns a
/// signal that cut it short, or 0. All ranks call it.
int train_one_pass(const Run& run, const Pass& pass, double learning_rate, int64_t steps);

}  // namespace hotrow
