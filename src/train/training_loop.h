#pragma once

#include "train/run.h"

namespace hotrow {

/// Trains, validates and writes checkpoints, and fills in what `summary` says about those.
void run_epochs(const Run& run, TrainSummary& summary);

}  // namespace hotrow
