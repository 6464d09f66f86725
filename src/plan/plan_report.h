#pragma once

#include <string>

#include "plan/plan.h"

namespace hotrow {

/// For people, with no line end after the last line.
std::string plan_to_text(const RunPlan& plan);
/// docs/guides/memory.md lists its keys.
std::string plan_to_json(const RunPlan& plan);

}  // namespace hotrow
