#pragma once

#include "task/task.h"

// What binary and multiclass labels share: the rates of their values.

namespace hotrow {

/// Whether the rate of one output's target differs sharply between the splits. `value` names it.
std::optional<Finding> compare_rates(const Task& task, int64_t output, const std::string& value,
                                     const LabelValues& train, const LabelValues& other,
                                     const std::string& split);

/// The entropy of rates that are in proportion to these, in nats.
double entropy_of(std::span<const double> amounts);

}  // namespace hotrow
