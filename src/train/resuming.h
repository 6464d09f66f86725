#pragma once

#include "train/run.h"

// What makes a resumed run the same run: the account that a checkpoint keeps, and its check.

namespace hotrow {

/// A checkpoint's account of the run's settings and data, with no position yet. All ranks call it.
/// A run that `is_hurried` by a signal reads less of large data.
TrainingState describe_run(const Run& run, bool is_hurried);

/// Throws if the run cannot go on from its checkpoint, and names whatever else has changed.
void check_resumed(const Run& run, const std::string& precision);

}  // namespace hotrow
