#pragma once

#include "data/dataset.h"
#include "dist/job.h"
#include "train/console.h"
#include "train/settings.h"

namespace hotrow {

/// Opens data in Criteo's schema: text, or one of the binary layouts.
Splits open_criteo_splits(const TrainOptions& options, const Settings& settings, Job& job,
                          Console& console);

}  // namespace hotrow
