#include "base/host_memory.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <sstream>
#include <string>

namespace hotrow {
namespace {

/// The number after `key` in a file of "key number" lines; with no key, the file's first word.
std::optional<int64_t> kernel_figure(const Path& path, std::string_view key = "") {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    int64_t figure = 0;
    if (line.starts_with(key) && std::istringstream(line.substr(key.size())) >> figure) {
      return figure;
    }
  }
  return std::nullopt;
}

struct CgroupFiles {
  const char* mount;
  const char* limit;
  const char* anonymous;  // The page cache gives way, so only this much counts as used.
};

constexpr CgroupFiles kCgroupV1{"sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss "};
constexpr CgroupFiles kCgroupV2{"sys/fs/cgroup", "memory.max", "anon "};

int64_t cgroup_headroom(const Path& root, const CgroupFiles& files, Path group) {
  int64_t headroom = std::numeric_limits<int64_t>::max();
  for (;; group = group.parent_path()) {
    const Path directory = root / files.mount / group;
    if (const auto limit = kernel_figure(directory / files.limit)) {
      const int64_t used = kernel_figure(directory / "memory.stat", files.anonymous).value_or(0);
      headroom = std::min(headroom, std::max<int64_t>(0, *limit - used));
    }
    if (group.empty()) return headroom;
  }
}

}  // namespace

int64_t available_host_memory(const Path& root) {
  const auto kibibytes = kernel_figure(root / "proc/meminfo", "MemAvailable:");
  int64_t available = kibibytes ? *kibibytes * 1024 : std::numeric_limits<int64_t>::max();
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool v2 = line.starts_with("0::");
    if (!v2 && line.find(":memory:") == std::string::npos) continue;
    const Path group = line.substr(line.find(":/") + 2);
    available = std::min(available, cgroup_headroom(root, v2 ? kCgroupV2 : kCgroupV1, group));
  }
  return available;
}

int64_t peak_host_memory() {
  return kernel_figure("/proc/self/status", "VmHWM:").value_or(0) * 1024;
}

}  // namespace hotrow
