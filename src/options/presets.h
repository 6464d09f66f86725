#pragma once

#include "options/options.h"

namespace hotrow {

/// Gives the options that were not given the defaults of the script that --preset names.
TrainOptions with_preset(TrainOptions options);

}  // namespace hotrow
