#include "train/device.h"

#include <omp.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "backend/cpu/cpu_backend.h"
#include "backend/cuda/cuda_backend.h"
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

bool user_hid_gpus() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return visible != nullptr && (visible == std::string_view() || visible == std::string_view("-1"));
}

struct GpuChoice {
  std::unique_ptr<Backend> backend;  ///< Null for the CPU.
  std::string reason;
};

/// A run that was meant for a GPU would take days on the CPU, so `auto` takes the CPU only if the
/// machine has no card, or the user has hidden them.
GpuChoice choose_gpu(DeviceKind wanted, const Path& pci_devices) {
  if (wanted == DeviceKind::kAuto && user_hid_gpus()) {
    return {nullptr, "CUDA_VISIBLE_DEVICES hides every GPU"};
  }
  const CudaGpus gpus = count_cuda_gpus();
  if (gpus.count > 0) {
    return {make_cuda_backend({}),
            gpus.count == 1 ? "CUDA shows one" : fmt::format("it is the first of {}", gpus.count)};
  }
  const std::vector<PciCard> cards = list_pci_cards(pci_devices);
  if (const auto card = std::ranges::find(cards, PciCard::kNvidia, &PciCard::maker);
      card != cards.end()) {
    throw Error("This machine has an NVIDIA GPU at PCI address {}, but {}. {}.", card->address,
                gpus.why_none, gpus.remedy);
  }
  if (!cards.empty()) {
    throw Error("This machine has an AMD GPU at PCI address {}, and hotrow has no ROCm back end.",
                cards.front().address);
  }
  if (wanted == DeviceKind::kCuda) {
    throw Error("No GPU can be used: {}. {}.", gpus.why_none, gpus.remedy);
  }
  return {nullptr, fmt::format("the machine has no GPU, and {}", gpus.why_none)};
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

Device open_device(const DeviceOptions& options, const Path& pci_devices) {
  const auto threads = static_cast<int>(options.threads.value_or(default_threads()));
  omp_set_num_threads(threads);
  GpuChoice gpu;
  try {
    if (options.kind != DeviceKind::kCpu) gpu = choose_gpu(options.kind, pci_devices);
  } catch (const Error& error) {
    throw Error("--device {}: {} To train on the CPU, pass --device cpu.", name_of(options.kind),
                error.what());
  }
  const char* chosen = gpu.backend ? "this GPU" : "the CPU";
  Device device =
      choose_precision(gpu.backend ? std::move(gpu.backend) : make_cpu_backend({threads}), options);
  if (options.kind == DeviceKind::kAuto) {
    device.notes.insert(device.notes.begin(),
                        fmt::format("--device auto chose {}: {}.", chosen, gpu.reason));
  }
  return device;
}

}  // namespace hotrow
