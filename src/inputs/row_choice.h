#pragma once

#include "base/console.h"
#include "data/row_subset.h"
#include "dist/job.h"
#include "spec/settings.h"

// Which of the training data's rows are trained on.

namespace hotrow {

/// The rows to validate on, and it says which: the latest, if there is a `time_column`. An update
/// may well have one day's rows with only their date, and then takes random ones.
RowSubset choose_held_out(const Dataset& data, const Settings& settings,
                          const std::string& time_column,
                          absl::FunctionRef<double(int64_t)> time_of, Console& console);

/// Train, and val if any rows are held out.
Splits split_rows(const std::shared_ptr<const Dataset>& data, const RowSubset& held_out);

/// Keeps each row whose one label is 0 with probability `rate`. All ranks call it.
std::unique_ptr<Dataset> undersample(std::shared_ptr<const Dataset> data, double rate, int64_t seed,
                                     Job& job, Console& console);

}  // namespace hotrow
