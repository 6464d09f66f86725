#pragma once

#include "data/dataset.h"
#include "dist/job.h"
#include "train/console.h"
#include "train/settings.h"

namespace hotrow {

/// Whether the data is prepared Criteo data, in any of the binary layouts.
bool is_prepared_criteo(const DataOptions& data);

/// Whether the data's bags are expanded already. --multi_hot_sizes then describes the data, and the
/// model must not expand them again.
bool has_expanded_bags(const TrainOptions& options);

/// Opens data in Criteo's schema: text, or one of the binary layouts.
Splits open_criteo_splits(const TrainOptions& options, const Settings& settings, Job& job,
                          Console& console);

}  // namespace hotrow
