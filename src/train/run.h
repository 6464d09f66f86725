#pragma once

#include "backend/profile.h"
#include "base/console.h"
#include "inputs/inputs.h"
#include "plan/workspace.h"
#include "report/script_lines.h"
#include "saved/checkpoints.h"
#include "train/run_details.h"

namespace hotrow {

/// A run that is ready for its first step.
struct Run {
  const Settings& settings;
  const Inputs& inputs;
  const IdMap& ids;
  Job& job;
  Workspace& work;
  RunOutput& output;
  Console& console;
  Profile& profile;
  const Stopwatch& since_start;
  const Manifest* saved;         ///< Of the model that it starts from, or null.
  const TrainingState* resumed;  ///< Null unless it goes on from a checkpoint.
  ScriptLines& script;
  RunDetails& details;
  const UsualColumns& usual_values;

  /// Training ends once `since_start` gets here.
  std::optional<double> deadline;

  const Labels& labels() const { return settings.model.labels; }
};

/// Takes the pass in order, through the buffers of evaluation.
Loader evaluation_loader(const Run& run, Pass pass);

/// What a manifest says of the data and the training.
Manifest describe_training(const Run& run, const TrainSummary& summary);

/// What the run's model and its checkpoints are saved with.
inline SavedExtras extras_of(const Run& run) {
  return {.statistics = run.inputs.statistics.get(), .events = &run.inputs.events};
}

/// Saves the model as it is now. All ranks call it. Weights that only this run will read again can
/// do without the events.
void save_weights(const Run& run, const Path& directory, Manifest manifest,
                  bool with_events = true);

/// Says what will run, and what in the options or the saved model does not fit the data.
void announce(const Run& run);

}  // namespace hotrow
