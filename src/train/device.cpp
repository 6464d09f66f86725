#include "train/device.h"

#include <omp.h>

#include <algorithm>
#include <fstream>

#include "backend/cpu/cpu_backend.h"
#include "base/error.h"

namespace hotrow {
namespace {

/// Threads beyond a container's CPU quota only get the whole team throttled.
int default_threads() {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  static const int64_t cores = omp_get_max_threads();
  return quota > 0 && period > 0 ? std::min(cores, ceil_div(quota, period)) : cores;
}

Precision wanted_precision(const Backend& backend, const DeviceOptions& options) {
  if (options.allow_tf32 && options.precision.value_or(Precision::kFp32) == Precision::kFp32) {
    return Precision::kTf32;
  }
  return options.precision.value_or(backend.is_native(Precision::kBf16) ? Precision::kBf16
                                                                        : Precision::kFp32);
}

}  // namespace

Device choose_precision(std::unique_ptr<Backend> backend, const DeviceOptions& options) {
  const Precision wanted = wanted_precision(*backend, options);
  Device device{std::move(backend), wanted};
  if (options.allow_tf32 && wanted != Precision::kTf32) {
    device.notes.push_back(
        fmt::format("--allow_tf32 changes nothing: --precision is {}.", name_of(wanted)));
  }
  if (device.backend->is_native(wanted)) return device;
  if (wanted == Precision::kTf32) {
    device.precision = Precision::kFp32;
    device.notes.emplace_back("This device has no TF32, so products are in full fp32.");
  } else {
    device.notes.push_back(
        fmt::format("This device has no {} products. They are emulated, which is slower than fp32.",
                    name_of(wanted)));
  }
  return device;
}

Device open_device(const DeviceOptions& options) {
  const auto threads = static_cast<int>(options.threads.value_or(default_threads()));
  omp_set_num_threads(threads);
  if (options.kind == DeviceKind::kCuda) {
    throw Error("--device cuda: this build has no CUDA back end. Use --device cpu.");
  }
  return choose_precision(make_cpu_backend({threads}), options);
}

}  // namespace hotrow
