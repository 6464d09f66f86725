#include "prepare/resources.h"

#include <malloc.h>
#include <omp.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/cgroup.h"
#include "base/error.h"
#include "base/file.h"
#include "base/host_memory.h"
#include "base/text.h"

namespace hotrow {
namespace {

constexpr int64_t kLeastBudget = 64 << 20;
/// The code and the libraries' own data, with all that a run touches of them.
constexpr int64_t kProgramBytes = 28 << 20;
/// A thread's stack and its blocks of rows.
constexpr int64_t kThreadBytes = 9 << 17;

bool is_same_disk(const Path& one, const Path& other) {
  struct stat first{}, second{};
  return stat(one.c_str(), &first) == 0 && stat(other.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev;
}

std::string check_disk(const Path& directory, double needed, std::string_view remedy) {
  const double room = free_disk_bytes(directory);
  const std::string& place = directory.native();
  if (needed > room) {
    throw DataError("{}: preparing needs about {} there, but only {} is free. {}", place,
                    format_bytes(needed), format_bytes(room), remedy);
  }
  return fmt::format("up to {} in {}", format_bytes(std::max(needed, 0.0)), place);
}

}  // namespace

Resources Resources::claim(const PrepareOptions& options) {
  const int64_t budget =
      options.memory_budget.value_or(std::max(available_host_memory() / 2, kLeastBudget));
  if (budget < kLeastBudget) {
    throw OptionError("--memory_budget is {}, but preparing needs {}. Raise it.",
                      format_bytes(budget), format_bytes(kLeastBudget));
  }
  const int64_t spare = budget - kProgramBytes;
  int64_t cores = omp_get_max_threads();
  for (const CpuQuota& quota : cpu_quotas()) cores = std::min(cores, quota.cores);
  const int64_t wanted = options.threads.value_or(cores);
  const auto threads = static_cast<int>(std::min(wanted, spare / 8 / kThreadBytes));
  omp_set_num_threads(threads);
  // Left to itself, malloc raises this as blocks are freed, and then keeps them in every thread.
  mallopt(M_MMAP_THRESHOLD, 128 << 10);

  // Each input has a file for every column.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  return {budget, threads, threads < wanted, spare - threads * kThreadBytes};
}

std::string check_disks(const Path& work, const Path& output, const DiskNeeds& needs) {
  if (is_same_disk(work, output)) {
    const double peak =
        std::max(needs.work_before_writing, needs.work_while_writing + needs.output);
    return check_disk(output, peak - needs.work_present - needs.output_present,
                      "Free some space, or put --output_dir or --temp_dir on another disk.");
  }
  const double peak = std::max(needs.work_before_writing, needs.work_while_writing);
  return check_disk(output, needs.output - needs.output_present,
                    "Free some space, or choose another --output_dir.") +
         " and " +
         check_disk(work.parent_path(), peak - needs.work_present,
                    "Free some space, or choose another --temp_dir.");
}

}  // namespace hotrow
