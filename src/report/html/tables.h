#pragma once

#include "report/html/saved_run.h"

// The page's tables. Each has all runs, and is empty if none has its figures.

namespace hotrow {

Html overview_table(const std::vector<SavedRun>& runs);
/// A row for each entry of these lists, and a column for each of their figures.
Html figures_table(const std::vector<SavedRun>& runs, const char* heading,
                   std::vector<std::pair<std::string, SavedRun::Figures>> SavedRun::* lists);
Html warning_list(const std::vector<SavedRun>& runs);
Html step_time_bars(const std::vector<SavedRun>& runs);
Html feature_worth_bars(const std::vector<SavedRun>& runs);
Html memory_table(const std::vector<SavedRun>& runs);
Html sharding_table(const std::vector<SavedRun>& runs);
Html settings_table(const std::vector<SavedRun>& runs);

}  // namespace hotrow
