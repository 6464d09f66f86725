#pragma once

#include "spec/settings.h"

namespace hotrow {

/// A sentence for each option that was given and changes nothing.
std::vector<std::string> options_without_effect(const TrainOptions& options,
                                                const Settings& settings, const DataFacts& facts,
                                                int ranks);

}  // namespace hotrow
