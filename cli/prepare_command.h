#pragma once

#include <string>
#include <vector>

#include "cli/call.h"

namespace hotrow {

/// `hotrow prepare`. Returns the exit status.
int run_prepare(const Call& call);

}  // namespace hotrow
