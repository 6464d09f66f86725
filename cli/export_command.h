#pragma once

#include <string>
#include <vector>

#include "cli/arguments.h"

namespace hotrow {

int run_export(const CommandSyntax& syntax, const std::vector<std::string>& arguments,
               Console& console);

}  // namespace hotrow
