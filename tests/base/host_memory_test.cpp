#include "base/host_memory.h"

#include "support/scratch.h"

namespace hotrow {
namespace {

class HostMemory : public testing::Test {
 protected:
  HostMemory() {
    root.write("proc/meminfo", "MemTotal: 9000 kB\nMemFree: 10 kB\nMemAvailable:    1000 kB\n");
  }
  int64_t available() const { return available_host_memory(root.path()); }

  ScratchDir root;
};

TEST_F(HostMemory, IsTheHostsWithoutALimit) {
  EXPECT_EQ(available(), 1'024'000);
  root.write("proc/self/cgroup", "0::/\n");
  root.write("sys/fs/cgroup/memory.max", "max\n");
  EXPECT_EQ(available(), 1'024'000);
}

TEST_F(HostMemory, IsTheTightestGroupsLimitLessItsAnonymousMemory) {
  root.write("proc/self/cgroup", "0::/job/step\n");
  root.write("sys/fs/cgroup/job/step/memory.max", "8000\n");
  EXPECT_EQ(available(), 8000);
  root.write("sys/fs/cgroup/job/memory.max", "9000\n");
  root.write("sys/fs/cgroup/job/memory.stat", "anon_thp 7\nanon 4000\nfile 3000\n");
  EXPECT_EQ(available(), 5000);
  root.write("sys/fs/cgroup/job/memory.stat", "anon 9001\n");
  EXPECT_EQ(available(), 0);
}

TEST_F(HostMemory, ReadsVersion1GroupsThatAContainerMountsAtTheTop) {
  root.write("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/abc\n");
  root.write("sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "6000\n");
  root.write("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_rss 500\n");
  EXPECT_EQ(available(), 5500);
}

TEST_F(HostMemory, StaysBelowWhereAGroupIsThrottled) {
  root.write("proc/self/cgroup", "0::/slice/unit\n");
  root.write("sys/fs/cgroup/slice/unit/memory.max", "9000\n");
  root.write("sys/fs/cgroup/slice/unit/memory.high", "max\n");
  root.write("sys/fs/cgroup/slice/memory.high", "7000\n");
  root.write("sys/fs/cgroup/slice/memory.stat", "anon 500\n");
  EXPECT_EQ(available(), 6500);
}

TEST_F(HostMemory, PeakIsInBytes) {
  const std::string resident(4 << 20, 'x');
  EXPECT_GE(peak_host_memory(), std::ssize(resident));
}

}  // namespace
}  // namespace hotrow
