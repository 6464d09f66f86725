#pragma once

#include <string>
#include <vector>

namespace hotrow {

/// --nproc_per_node: runs this program with `arguments` as `ranks` children, passes signals on to
/// them, and leaves none behind. Returns the status of the first that fails, or 0.
int run_local_ranks(int ranks, const std::vector<std::string>& arguments);

}  // namespace hotrow
