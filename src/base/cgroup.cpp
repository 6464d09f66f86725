#include "base/cgroup.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <fstream>
#include <sstream>

namespace hotrow {
namespace {

bool is_in_comma_list(std::string_view word, const std::string& list) {
  return ("," + list + ",").find(fmt::format(",{},", word)) != std::string::npos;
}

/// A container mounts only its own part of the hierarchy, which starts at the group `top`.
struct CgroupMount {
  Path top;
  Path folder;
};

/// `controller` is empty for version 2, which has one hierarchy for all.
CgroupMount find_cgroup_mount(std::string_view controller, const Path& root) {
  CgroupMount mount{"/", Path("/sys/fs/cgroup") / controller};
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    std::string skipped, top, folder, type, options;
    std::istringstream(line) >> skipped >> skipped >> skipped >> top >> folder;
    std::istringstream(line.substr(line.find(" - ") + 2)) >> type >> skipped >> options;
    if (controller.empty() ? type == "cgroup2"
                           : type == "cgroup" && is_in_comma_list(controller, options))
      mount = {top, folder};
  }
  return mount;
}

}  // namespace

std::vector<Path> cgroup_folders(std::string_view controller, const Path& root) {
  std::vector<Path> folders;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    std::string number, controllers, group;
    std::istringstream fields(line);
    std::getline(std::getline(std::getline(fields, number, ':'), controllers, ':'), group);
    if (!controllers.empty() && !is_in_comma_list(controller, controllers)) continue;
    const CgroupMount mount = find_cgroup_mount(controllers.empty() ? "" : controller, root);
    folders.push_back(root / mount.folder.relative_path());
    for (const Path& name : Path(group).lexically_relative(mount.top)) {
      if (name == "." || name == "..") break;
      folders.push_back(folders.back() / name);
    }
  }
  return folders;
}

std::vector<CpuQuota> cpu_quotas(const Path& root) {
  std::vector<CpuQuota> quotas;
  for (const Path& folder : cgroup_folders("cpu", root)) {
    int64_t quota = 0;
    int64_t period = 0;
    if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
      std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
      std::ifstream(folder / "cpu.cfs_period_us") >> period;
    }
    // Containers see different groups under one path.
    struct stat status{};
    if (quota > 0 && period > 0 && stat(folder.c_str(), &status) == 0)
      quotas.push_back(
          {fmt::format("{}:{}", status.st_dev, status.st_ino), (quota - 1) / period + 1});
  }
  return quotas;
}

}  // namespace hotrow
