#pragma once

#include "data/folders/remote_copy.h"
#include "inputs/inputs.h"
#include "plan/table_room.h"
#include "saved/checkpoints.h"

namespace hotrow {

struct Start {
  std::optional<StartingPoint> model;
  std::optional<TrainingState> state;
  /// Beside a checkpoint, what --init_from names now.
  std::optional<StartingPoint> first;

  const Manifest* manifest() const {
    return model && model->manifest() ? &*model->manifest() : nullptr;
  }
};

/// The one way from options to what will run, which a run and its plan share. The steps come in
/// this order, and all ranks take each together.
class RunSetup {
 public:
  /// Finds the checkpoint or --init_from, looks at the head of the data and checks the options. No
  /// data is parsed yet, so a bad option is refused at once. A plan has more `ranks` than its job.
  RunSetup(TrainOptions options, int ranks, Job& job, Console& console);
  RunSetup(const RunSetup&) = delete;

  /// Parses the data, and fits the defaults to its size.
  void open_data();
  /// In place of that, for a plan that needs no data.
  void skip_data();
  /// As size_tables(). `room` is asked only under --fit shrink.
  IdMap choose_tables(const Dataset* train, const Backend& backend,
                      absl::FunctionRef<TableRoom()> room);
  /// How many rows of each table are the saved model's. New ids come after those.
  std::vector<int64_t> saved_rows(const IdMap& ids) const;

  Start start;
  std::optional<TableInputs> table;  ///< Empty for Criteo's schema.
  Settings settings;
  std::optional<Inputs> inputs;  ///< Once the data is open.

 private:
  EventData saved_events() const;
  /// For the columns that the run has.
  std::optional<IdMap> saved_ids() const;
  void open_ledger();
  /// Of a next-item model.
  void open_catalogue(const IdMap& ids);
  void resolve();
  void keep_resumed_settings();

  TrainOptions options_;
  int ranks_;
  Job& job_;
  Console& console_;
  std::unique_ptr<RemoteCopy> remote_data_;
  Schema schema_;
  DataFacts facts_;
};

/// Without `inputs`, it has the least capacity.
WorkspaceShape shape_of(const Settings& settings, Precision precision,
                        const Inputs* inputs = nullptr, int ranks = 1);

/// Gives a placement that spills to a file the directory for it.
Placement with_spill_directory(Placement placement, const DataOptions& options);

}  // namespace hotrow
