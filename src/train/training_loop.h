#pragma once

#include "train/best_epoch.h"

namespace hotrow {

/// Trains, validates and writes checkpoints, and fills in what `summary` says about those.
void run_epochs(const Run& run, BestEpoch* best, TrainSummary& summary);

}  // namespace hotrow
