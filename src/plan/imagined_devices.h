#pragma once

#include <memory>
#include <string>
#include <vector>

#include "options/device.h"
#include "plan/plan.h"

namespace hotrow {

constexpr int64_t kMostPlannedDevices = 1024;

/// The devices that a plan is for, one for each rank: this machine's, or those of --devices.
struct ImaginedDevices {
  static ImaginedDevices of(const PlanOptions& options, Job& job);

  /// The same kind, but `count` like the largest.
  std::vector<RankMemory> like_the_largest(int count) const;
  Hosts hosts_of(const std::vector<RankMemory>& ranks) const {
    return hosts_in_order(static_cast<int>(ranks.size()), ranks_per_host);
  }

  Device device;  ///< Its back end only counts.
  std::vector<RankMemory> memory;
  std::string description;
  int ranks_per_host = kMostPlannedDevices;
  bool share_memory = false;  ///< As the ranks of this machine's CPU do.
};

/// "8x24GiB" or "24GiB,16GiB". Throws an OptionError.
std::vector<int64_t> parse_devices(const std::string& text);

}  // namespace hotrow
