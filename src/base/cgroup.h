#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

// The limits that a container or a job scheduler sets. Tests give another `root` for /proc and
// /sys.

namespace hotrow {

/// The folders of this process's control groups for a controller such as "memory", and of all the
/// groups above those, in both versions of cgroups. The limits of every one of them hold.
std::vector<Path> cgroup_folders(std::string_view controller, const Path& root = "/");

struct CpuQuota {
  std::string group;  ///< The same for all processes of a host that share the quota.
  int64_t cores = 0;  ///< Rounded up.
};

std::vector<CpuQuota> cpu_quotas(const Path& root = "/");

}  // namespace hotrow
