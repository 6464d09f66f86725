#pragma once

#include <string>
#include <vector>

#include "cli/call.h"

namespace hotrow {

int run_export(const Call& call);

}  // namespace hotrow
