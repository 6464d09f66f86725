#pragma once

#include "base/console.h"
#include "data/dataset.h"
#include "features/statistics/id_statistics.h"
#include "features/updates/id_ledger.h"
#include "inputs/loader.h"
#include "inputs/table_inputs.h"
#include "saved/held_file.h"

namespace hotrow {

/// A run's data. A pass over a split that is absent has no rows.
struct Inputs {
  Splits splits;
  Pass train, val, test;
  std::optional<Columns> columns;            ///< Of a table.
  std::optional<HeldFile> id_values;         ///< Of prepared data, for its model to keep.
  std::shared_ptr<IdStatistics> statistics;  ///< Null for a model without any.
  EventData events;
  std::shared_ptr<const Catalogue> catalogue;  ///< Of a next-item model.
  /// The held-out rows, as a last pass trains on them. It has no rows where there is none.
  Pass held_out;
  DataClock clock;
  std::optional<IdLedger> ledger;     ///< Only on rank 0, and only if the run needs or saves one.
  bool repeats_counted_rows = false;  ///< Whether the saved statistics had some of the rows.

  /// Of one rank's slice.
  BatchCapacity capacity(int ranks) const;
  /// Of the first split that there is.
  std::string id_form() const;
};

/// Opens the data, parsing it if it is text, and chooses the rows to train on. `table` may be null.
Splits open_splits(const Settings& settings, TableInputs* table, Job& job, Console& console);

/// Cuts the splits into batches, and says what they are.
Inputs plan_passes(Splits splits, const Settings& settings, Console& console);

/// The validation rows if hotrow chose to hold them out, and so may count them. Otherwise null, as
/// for a next-item model, whose ids are counted by its catalogue.
const Dataset* held_out_rows(const Inputs& inputs, const Settings& settings);

}  // namespace hotrow
