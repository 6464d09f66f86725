#pragma once

#include "backend/profile.h"
#include "train/checkpoints.h"
#include "train/console.h"
#include "train/criteo_inputs.h"
#include "train/inputs.h"
#include "train/run_details.h"
#include "train/script_lines.h"
#include "train/workspace.h"

namespace hotrow {

/// A run that is ready for its first step.
struct Run {
  const TrainOptions& options;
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
};

/// What a manifest says of the data and the training.
Manifest describe_training(const Run& run, const TrainSummary& summary);
/// A checkpoint's account of the run's settings, with no position yet.
TrainingState describe_settings(const Run& run);

/// Says so if a saved model's ids were written in another form than these.
void note_other_id_form(const Manifest& saved, const std::string& form, Console& console);

/// Why a model of Criteo's rows cannot score data of this form, with the remedy. Empty if it can.
std::string criteo_misfit(const Manifest& saved, const CriteoForm& form);
/// Says what else in the form may not suit the model.
void note_other_criteo_form(const Manifest& saved, const CriteoForm& form, Console& console);

/// Says what will run, and what in the options or the saved model does not fit the data. Throws if
/// it cannot go on from its checkpoint.
void announce(const Run& run);

}  // namespace hotrow
