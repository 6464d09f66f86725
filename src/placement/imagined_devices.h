#pragma once

#include <memory>
#include <string>
#include <vector>

#include "options/device.h"
#include "placement/plan.h"

namespace hotrow {

/// The devices that a plan is for, one for each rank: this machine's, or those of --devices.
struct ImaginedDevices {
  static ImaginedDevices of(const PlanOptions& options, Job& job);

  /// The same kind, but `count` like the largest.
  std::vector<RankMemory> like_the_largest(int count) const;

  Device device;  ///< Its back end only counts.
  std::vector<RankMemory> memory;
  std::string description;
  bool share_memory = false;  ///< As the ranks of this machine's CPU do.
};

/// "8x24GiB" or "24GiB,16GiB". Throws an OptionError.
std::vector<int64_t> parse_devices(const std::string& text);

}  // namespace hotrow
