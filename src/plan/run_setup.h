#pragma once

#include "inputs/inputs.h"
#include "plan/table_room.h"
#include "saved/checkpoints.h"

// The steps from options to a model's shape, which a run and its plan share.

namespace hotrow {

struct Start {
  std::optional<StartingPoint> model;
  std::optional<TrainingState> state;

  const Manifest* manifest() const {
    return model && model->manifest() ? &*model->manifest() : nullptr;
  }
};

/// The latest checkpoint with --resume, or else --init_from.
Start find_start(const TrainOptions& options, Job& job, Console& console);

/// What a checkpoint decides in place of the options.
void keep_resumed_settings(const TrainOptions& options, const Start& start, Settings& settings,
                           Console& console);

/// Without `inputs`, it has the least capacity.
WorkspaceShape shape_of(const TrainOptions& options, const Settings& settings, Precision precision,
                        const Inputs* inputs = nullptr, int ranks = 1);

/// As size_tables(), for a run. `room` is asked only under --fit shrink.
IdMap choose_tables(const TrainOptions& options, const Start& start, const Dataset* train,
                    const Backend& backend, absl::FunctionRef<TableRoom()> room, Settings& settings,
                    Job& job, Console& console);

/// Gives a placement that spills to a file the directory for it.
Placement with_spill_directory(Placement placement, const DataOptions& options);

}  // namespace hotrow
