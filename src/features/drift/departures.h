#pragma once

#include "data/schema.h"
#include "features/drift/column_watch.h"
#include "features/drift/known_values.h"

namespace hotrow {

/// A warning for each way in which the watched rows are unlike a model's training data. Each names
/// its columns, an example and the likely cause. A feature that `usual` lacks is judged only by
/// what needs no rates. docs/guides/warnings.md has the rules.
std::vector<std::string> find_departures(const ColumnWatch& watch, const Schema& schema,
                                         const UsualColumns& usual, const KnownValues& known,
                                         const std::vector<std::string>& passed_over = {});

}  // namespace hotrow
