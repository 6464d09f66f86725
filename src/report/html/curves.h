#pragma once

#include "report/html/saved_run.h"

// The page's charts. Each has all runs.

namespace hotrow {

Chart loss_chart(const std::vector<SavedRun>& runs);
/// Of an evaluation's figure: its own, or with several labels each one's.
Chart figure_chart(const std::vector<SavedRun>& runs, const std::string& figure,
                   const std::string& title);
Chart throughput_chart(const std::vector<SavedRun>& runs);
Chart roc_chart(const std::vector<SavedRun>& runs);
/// Of the labels that are predicted as probabilities.
Chart calibration_chart(const std::vector<SavedRun>& runs);
/// The same for one label of a regression, in its own unit.
Chart means_chart(const std::vector<SavedRun>& runs, const std::string& label);

}  // namespace hotrow
