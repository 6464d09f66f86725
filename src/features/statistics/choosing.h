#pragma once

#include "features/columns.h"
#include "features/statistics/id_statistics.h"

namespace hotrow {

/// Picks the ids and pairs whose statistics explain a sample's labels, if there are any. `columns`
/// is null for Criteo's rows. With `is_required`, it picks some in any case.
StatisticsPlan choose_statistics(const Dataset& train, const Columns* columns, const Labels& labels,
                                 bool is_required);

}  // namespace hotrow
