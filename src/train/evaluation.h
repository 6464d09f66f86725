#pragma once

#include <string>

#include "train/console.h"
#include "train/metrics.h"
#include "train/workspace.h"

namespace hotrow {

/// Scores a pass in file order, and prints its metrics. `split` is "val" or "test".
Metrics evaluate(Workspace& work, const IdMap& ids, const Pass& pass, const std::string& split,
                 Console& console);

}  // namespace hotrow
