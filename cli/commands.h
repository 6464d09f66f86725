#pragma once

#include <iosfwd>
#include <string>
#include <vector>

namespace hotrow {

/// Runs `hotrow ARGUMENTS` and returns its exit status: 0 done, 1 bad data or a failed run, 2 bad
/// options, 128 + N after signal N. `terminal_columns` is 0 where `err` is not a terminal.
int run_command(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& err,
                int terminal_columns);

}  // namespace hotrow
