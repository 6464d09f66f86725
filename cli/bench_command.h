#pragma once

#include "cli/call.h"

namespace hotrow {

int run_bench(const Call& call);

}  // namespace hotrow
