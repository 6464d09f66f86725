#include "cli/thread_binding.h"

#include <fmt/format.h>
#include <omp.h>
#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <vector>

#include "base/error.h"
#include "cli/process.h"
#include "dist/launch.h"

namespace hotrow {
namespace {

bool binds_threads() {
  return omp_get_proc_bind() != omp_proc_bind_false && omp_get_num_places() > 0;
}

cpu_set_t cores_of_places() {
  cpu_set_t cores{};
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> ids(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, ids.data());
    for (const int id : ids) CPU_SET(id, &cores);
  }
  return cores;
}

bool maps_openmp(pid_t process) {
  std::ifstream maps(fmt::format("/proc/{}/maps", process));
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/libgomp") != std::string::npos) return true;
  }
  return false;
}

/// A launcher that has loaded OpenMP itself, as torchrun has, is bound to one place, and its ranks
/// inherit that. The process that started the launcher still has the cores that were meant.
cpu_set_t cores_before_binding() {
  cpu_set_t cores = cores_of_places();
  if (omp_get_num_places() > 1) return cores;
  for (pid_t process = getppid(); process > 0; process = parent_of(process)) {
    cpu_set_t own{};
    cpu_set_t above{};
    if (sched_getaffinity(process, sizeof own, &own) != 0 || !CPU_EQUAL(&own, &cores)) break;
    if (maps_openmp(process) && sched_getaffinity(parent_of(process), sizeof above, &above) == 0 &&
        CPU_COUNT(&above) > CPU_COUNT(&cores))
      return above;
  }
  return cores;
}

}  // namespace

void unbind_threads() {
  if (!binds_threads()) return;
  const cpu_set_t cores = cores_before_binding();
  sched_setaffinity(0, sizeof cores, &cores);
  std::vector<const char*> given;
  for (const char* name : {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY"}) {
    if (process_variable(name)) given.push_back(name);
    unsetenv(name);
  }
  setenv("OMP_PROC_BIND", "false", 1);
  setenv(kUnboundVariable, fmt::format("{}", fmt::join(given, " and ")).c_str(), 1);
}

void restart_if_bound_among_ranks(char** arguments) {
  if (!binds_threads() || process_variable(kUnboundVariable)) return;
  try {
    const Launch launch = read_launch();
    if (launch.local_ranks == 1 && launch.knows_local_ranks) return;
  } catch (const OptionError&) {
    return;  // A command that needs ranks will say so.
  }
  unbind_threads();
  std::error_code unknown;
  execv(std::filesystem::read_symlink("/proc/self/exe", unknown).c_str(), arguments);
}

}  // namespace hotrow
