#include "base/cgroup.h"

#include "support/scratch.h"

namespace hotrow {
namespace {

std::vector<int64_t> cores_of_quotas(const ScratchDir& root) {
  std::vector<int64_t> cores;
  for (const CpuQuota& quota : cpu_quotas(root.path())) cores.push_back(quota.cores);
  return cores;
}

TEST(Cgroup, EveryGroupAboveTheProcessHasItsQuota) {
  const ScratchDir root;
  root.write("proc/self/cgroup", "0::/pod/job:1/task\n");
  root.write("sys/fs/cgroup/pod/cpu.max", "800000 100000\n");
  root.write("sys/fs/cgroup/pod/job:1/cpu.max", "125000 50000\n");
  root.write("sys/fs/cgroup/pod/job:1/task/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/other/cpu.max", "1000 100000\n");
  EXPECT_THAT(cores_of_quotas(root), testing::ElementsAre(8, 3));
}

TEST(Cgroup, FindsAGroupWithinWhatAContainerMounts) {
  const ScratchDir root;
  root.write("proc/self/cgroup", "4:cpuset:/other\n3:cpu,cpuacct:/docker/abc/job\n0::/\n");
  root.write("proc/self/mountinfo",
             "7 1 0:3 /docker/abc /groups/both rw master:1 - cgroup cgroup rw,cpu,cpuacct\n"
             "8 1 0:4 / /groups/set rw - cgroup cgroup rw,cpuset\n");
  root.write("groups/both/cpu.cfs_quota_us", "-1\n");
  root.write("groups/both/cpu.cfs_period_us", "100000\n");
  root.write("groups/both/job/cpu.cfs_quota_us", "200000\n");
  root.write("groups/both/job/cpu.cfs_period_us", "100000\n");
  EXPECT_THAT(cores_of_quotas(root), testing::ElementsAre(2));
}

}  // namespace
}  // namespace hotrow
