#pragma once

#include "inputs/inputs.h"
#include "saved/model_files.h"

namespace hotrow {

/// Gives `inputs` the run's id statistics, if it has any: those of `start`, with the training rows
/// added unless it `is_resumed`, or else new ones where they pay. One rank on each host counts, and
/// all ranks call it.
void add_statistics(Inputs& inputs, const Settings& settings, const TableInputs* table,
                    const StartingPoint* start, bool is_resumed, Job& job, Console& console);

/// Once training is over, adds the rows that hotrow chose to hold out to the statistics, so that
/// the model scores new rows with all that is known. All ranks call it.
void count_held_out_rows(Inputs& inputs, const Settings& settings, const TableInputs* table,
                         Job& job, Console& console);

}  // namespace hotrow
