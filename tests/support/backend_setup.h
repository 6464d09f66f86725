#pragma once

#include <cstdlib>
#include <functional>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "backend/backend.h"

namespace hotrow {

struct BackendSetup {
  std::string name;
  std::function<std::unique_ptr<Backend>()> make;
  int64_t highway_target = 0;   ///< 0 for the best that the machine has.
  int64_t stride_multiple = 0;  ///< 0 for the back end's own.
  /// For tests of a shared model, in run_thread_ranks(); null to skip those. After make().
  std::function<std::unique_ptr<Backend>(int rank)> make_for_rank;
  std::vector<int> rank_counts;

  friend void PrintTo(const BackendSetup& setup, std::ostream* out) { *out << setup.name; }
};

/// How many processes a launcher started of this test program, each as one rank.
inline int launched_ranks() {
  const char* ranks = std::getenv("WORLD_SIZE");
  return ranks == nullptr ? 1 : std::stoi(ranks);
}

/// A test program is linked with the simulated GPU's, with the real one, or with none.
std::vector<BackendSetup> gpu_setups();

}  // namespace hotrow
