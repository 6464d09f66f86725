#pragma once

#include <string>
#include <vector>

#include "cli/arguments.h"

namespace hotrow {

/// `hotrow prepare`. Returns the exit status.
int run_prepare(const CommandSyntax& syntax, const std::vector<std::string>& arguments,
                Console& console);

}  // namespace hotrow
