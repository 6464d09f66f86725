#pragma once

#include <functional>
#include <string>
#include <vector>

#include "dist/launch.h"
#include "dist/link.h"

namespace hotrow {

/// How long a wait goes unmentioned.
constexpr double kQuietSeconds = 4;

using Notify = std::function<void(const std::string& note)>;

/// A job whose ranks have all found rank 0.
struct Meeting {
  /// Rank 0 has one for each rank, of which its own is closed. The others have one, to rank 0.
  std::vector<Link> links;
  std::vector<std::string> names;  ///< Of each rank: "rank 2 (host b7, pid 41)".
  std::string address;             ///< Where the other ranks can reach this one.
};

/// Waits up to `timeout` seconds for all ranks, and throws an error that names those missing. Once
/// it returns, nothing listens for more.
Meeting meet_ranks(const Launch& launch, double timeout, const Notify& notify);

/// "rank 3", "ranks 1, 4-7".
std::string list_ranks(const std::vector<int>& ascending);

std::string host_name();
std::string random_token();

}  // namespace hotrow
