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
  std::string origin;  ///< The checksum of the model that it updates, if it does.

  const Labels& labels() const { return settings.model.labels; }
};

/// Takes the pass in order, through the buffers of evaluation.
Loader evaluation_loader(const Run& run, Pass pass);

/// What a manifest says of the data and the training.
Manifest describe_training(const Run& run, const TrainSummary& summary);

/// What the run's model and its checkpoints are saved with.
inline SavedExtras extras_of(const Run& run) {
  const bool has_ledger = run.inputs.ledger && run.settings.saves_update_state &&
                          !run.settings.model.predicts_next_item();
  return {.statistics = run.inputs.statistics.get(),
          .events = &run.inputs.events,
          .ledger = has_ledger ? &*run.inputs.ledger : nullptr,
          // The search's model is put together from weights alone.
          .has_optimizer_state = run.settings.saves_update_state && run.settings.epochs > 0 &&
                                 !run.settings.loop.time_budget};
}

/// Saves the model as it is now. All ranks call it. Weights that only this run will read again can
/// do without the events and the ledger.
void save_weights(const Run& run, const Path& directory, Manifest manifest,
                  bool with_events = true);

/// Says what will run, and what in the options or the saved model does not fit the data.
void announce(const Run& run);

/// A run beside the main one, on the same ranks, which says and writes nothing.
class QuietRun {
 public:
  /// `inputs` and `work` must outlive it.
  QuietRun(const Run& main, Settings settings, const Inputs& inputs, Workspace& work,
           std::optional<double> deadline = {});
  QuietRun(const QuietRun&) = delete;

  const Run& operator*() const { return run_; }

 private:
  std::ostream nowhere_{nullptr};
  Console console_{nowhere_, nowhere_, 0};
  Settings settings_;
  RunOutput output_;
  ScriptLines script_;
  Profile profile_;
  RunDetails details_;
  Run run_;
};

}  // namespace hotrow
