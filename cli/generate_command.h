#pragma once

#include "cli/call.h"

namespace hotrow {

int run_generate(const Call& call);

}  // namespace hotrow
