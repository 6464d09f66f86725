#pragma once

#include "inputs/inputs.h"

// A run's columns, for the model that it saves and against the one that it starts from. `table` is
// null for Criteo's rows. These look at samples, on the calling rank alone.

namespace hotrow {

/// From the validation rows, or without enough of them from the training rows.
UsualColumns measure_usual_values(const Splits& splits, const TableInputs* table, const IdMap& ids);

/// Warns of the columns in which the data is unlike that of the saved model.
void compare_with_saved(const Manifest& saved, const Splits& splits, const TableInputs* table,
                        const IdMap& ids, const std::vector<int64_t>& known_rows, Console& console);

}  // namespace hotrow
