#pragma once

#include "report/html/saved_run.h"

// The page's charts. Each has all runs.

namespace hotrow {

Chart loss_chart(const std::vector<SavedRun>& runs);
Chart auc_chart(const std::vector<SavedRun>& runs);
Chart throughput_chart(const std::vector<SavedRun>& runs);
Chart roc_chart(const std::vector<SavedRun>& runs);
Chart calibration_chart(const std::vector<SavedRun>& runs);

}  // namespace hotrow
