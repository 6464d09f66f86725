#pragma once

#include "backend/profile.h"
#include "train/console.h"
#include "train/inputs.h"
#include "train/run_output.h"
#include "train/workspace.h"

namespace hotrow {

/// A run that is ready for its first step.
struct Run {
  const TrainOptions& options;
  const Settings& settings;
  const Inputs& inputs;
  const IdMap& ids;
  Workspace& work;
  RunOutput& output;
  Console& console;
  Profile& profile;
  const Stopwatch& since_start;
  const Manifest* saved;  ///< Of the model in --init_from, or null.
};

/// Trains and validates, and fills in what `summary` says about those.
void run_epochs(const Run& run, TrainSummary& summary);

}  // namespace hotrow
