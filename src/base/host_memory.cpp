#include "base/host_memory.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <limits>
#include <optional>
#include <sstream>
#include <string>

#include "base/cgroup.h"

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

/// A group is slowed to a crawl above memory.high. The last is version 1's.
constexpr std::array kMemoryLimits = {"memory.max", "memory.high", "memory.limit_in_bytes"};

/// The page cache gives way, so only anonymous memory counts as used.
int64_t memory_used_by(const Path& group) {
  const Path figures = group / "memory.stat";
  return kernel_figure(figures, "anon ").value_or(kernel_figure(figures, "total_rss ").value_or(0));
}

}  // namespace

int64_t available_host_memory(const Path& root) {
  const auto kibibytes = kernel_figure(root / "proc/meminfo", "MemAvailable:");
  int64_t available = kibibytes ? *kibibytes * 1024 : std::numeric_limits<int64_t>::max();
  for (const Path& group : cgroup_folders("memory", root)) {
    for (const char* name : kMemoryLimits) {
      if (const auto limit = kernel_figure(group / name))
        available = std::min(available, std::max<int64_t>(0, *limit - memory_used_by(group)));
    }
  }
  return available;
}

int64_t peak_host_memory() {
  return kernel_figure("/proc/self/status", "VmHWM:").value_or(0) * 1024;
}

}  // namespace hotrow
