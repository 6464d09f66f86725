#pragma once

#include "base/console.h"
#include "options/device.h"
#include "options/options.h"
#include "report/summary.h"

namespace hotrow {

/// A whole run: checks the options, opens the data, trains, evaluates and saves.
///
/// Throws an OptionError for bad options, and another Error for bad data or a failed run.
TrainSummary train(const TrainOptions& given, Job& job, Console& console);

/// The same, on a device that is already open.
TrainSummary train(const TrainOptions& options, const Device& device, Job& job, Console& console);

}  // namespace hotrow
