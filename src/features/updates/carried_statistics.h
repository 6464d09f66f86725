#pragma once

#include "features/columns.h"
#include "features/statistics/id_statistics.h"

namespace hotrow {

/// A saved model's statistics for an update's columns: without those of dropped features and
/// labels, and with buckets as they are numbered now. Nothing if none is left.
std::optional<IdStatistics> statistics_for(const IdStatistics& saved, const Columns& before,
                                           const Columns& now);

/// Without the ids that do not pass, and all their combinations.
IdStatistics statistics_of_ids(const IdStatistics& all,
                               absl::FunctionRef<bool(int64_t feature, int64_t id)> is_kept);

/// A name for each dense input of a model, which stays the same when others come or go.
std::vector<std::string> dense_input_names(const Schema& schema, const IdStatistics* statistics);

}  // namespace hotrow
