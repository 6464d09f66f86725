#pragma once

#include "inputs/inputs.h"
#include "saved/model_files.h"

namespace hotrow {

/// Gives `inputs` the run's id statistics, if it has any: those of `start`, with the training rows
/// added unless it is resumed, or else new ones where they pay. One rank on each host counts, and
/// all ranks call it.
void add_statistics(Inputs& inputs, const Settings& settings, const TableInputs* table,
                    const StartingPoint* start, Job& job, Console& console);

/// For rows that the statistics have not counted.
Pass::AddInputs inputs_from(std::shared_ptr<const IdStatistics> statistics);

/// Those of a saved model, for the run's columns. Nothing if it has none that suit them.
std::optional<IdStatistics> saved_statistics(const StartingPoint& saved, const Inputs& inputs);

/// In an update, leaves out the ids that the ledger has forgotten, and then the least used ones
/// until there is room for later rows. All ranks call it.
void forget_statistics(Inputs& inputs, const Settings& settings, Job& job);

/// Once training is over, adds the rows that hotrow chose to hold out to the statistics, so that
/// the model scores new rows with all that is known. All ranks call it.
void count_held_out_rows(Inputs& inputs, const Settings& settings, const TableInputs* table,
                         Job& job, Console& console);

}  // namespace hotrow
