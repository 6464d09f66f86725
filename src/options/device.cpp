#include "options/device.h"

#include <omp.h>
#include <sched.h>

#include <algorithm>

#include "backend/cpu/cpu_backend.h"
#include "backend/cuda/cuda_backend.h"
#include "base/cgroup.h"
#include "base/error.h"

namespace hotrow {
namespace {

/// The ranks of this host that may run on the same cores as this one. mpirun and srun can bind each
/// to its own.
int64_t ranks_on_these_cores(Job& job) {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  const auto all =
      job.all_gather({reinterpret_cast<const char*>(&cores), sizeof cores}, "the ranks' cores");
  return std::ranges::count(job.neighbours(), all[job.rank()], [&](int rank) { return all[rank]; });
}

/// This rank's part of the tightest CPU quota. Ranks may each have a group of their own within one
/// that they share.
int64_t cores_within_quotas(Job& job) {
  const std::vector<CpuQuota> quotas = cpu_quotas();
  std::string groups;
  for (const CpuQuota& quota : quotas) groups += "(" + quota.group + ")";
  const auto all = job.all_gather(groups, "the ranks' cores");
  int64_t cores = omp_get_thread_limit();
  for (const CpuQuota& quota : quotas) {
    const int64_t sharing = std::ranges::count_if(job.neighbours(), [&](int rank) {
      return all[rank].find("(" + quota.group + ")") != std::string::npos;
    });
    cores = std::min(cores, quota.cores / sharing);
  }
  return cores;
}

}  // namespace

int default_threads(Job& job) {
  static const int64_t from_environment = omp_get_max_threads();
  const Launcher launcher = job.launch().launcher;
  // torchrun sets it to 1 for any program with several ranks on a host.
  const bool is_torchruns = (launcher == Launcher::kTorchrun || launcher == Launcher::kTorchx) &&
                            job.launch().local_ranks > 1 && from_environment == 1;
  int64_t threads = omp_get_num_procs() / ranks_on_these_cores(job);
  if (process_variable("OMP_NUM_THREADS") && !is_torchruns) threads = from_environment;
  return static_cast<int>(std::max<int64_t>(std::min(threads, cores_within_quotas(job)), 1));
}

namespace {

void require_own_gpu(Job& job, const Backend& backend) {
  const auto all = job.all_gather(backend.identity(), "the ranks' devices");
  std::vector<int> sharing;
  for (int rank = 0; rank < job.ranks(); ++rank) {
    if (!all[rank].empty() && all[rank] == all[job.rank()]) sharing.push_back(rank);
  }
  if (sharing.size() < 2) return;
  throw Error(
      "One GPU was given to {}, and each rank needs its own. Start as many ranks on a host as it "
      "has GPUs, or pass --device cpu.",
      list_ranks(sharing));
}

Precision wanted_precision(const Backend& backend, const DeviceOptions& options) {
  if (options.allow_tf32 && options.precision.value_or(Precision::kFp32) == Precision::kFp32) {
    return Precision::kTf32;
  }
  return options.precision.value_or(backend.is_native(Precision::kBf16) ? Precision::kBf16
                                                                        : Precision::kFp32);
}

/// Empty unless the user has hidden all of that maker's cards.
std::string how_hidden(PciCard::Maker maker) {
  const auto selection = selection_of(maker);
  const auto hiding = std::ranges::find_if(selection, &VisibleDevices::hides_all);
  return hiding == selection.end() ? "" : hiding->variable + " hides every GPU";
}

const char* name_of_maker(PciCard::Maker maker) {
  return maker == PciCard::kAmd ? "AMD" : "NVIDIA";
}

/// For a maker whose cards this build is not for.
CudaGpus not_built_for(PciCard::Maker maker) {
  if (maker == PciCard::kAmd) {
    return {.why_none = "this build was made without ROCm",
            .remedy =
                "Install ROCm 6 or later, then run `make clean all CMAKE_FLAGS=-DHOTROW_CUDA=OFF`"};
  }
  return {.why_none = "this build was made without the CUDA toolkit",
          .remedy = "Put the toolkit's nvcc on PATH, then run `make clean all`"};
}

struct GpuChoice {
  std::unique_ptr<Backend> backend;  ///< Null for the CPU.
  std::string reason;
  int visible = 0;
};

/// A run that was meant for a GPU would take days on the CPU, so `auto` takes the CPU only if the
/// machine has no card, or the user has hidden them.
GpuChoice choose_gpu(DeviceKind wanted, const Launch& launch, const Path& pci_devices) {
  if (wanted == DeviceKind::kRocm) require_build_for(PciCard::kAmd);
  const PciCard::Maker own = maker_built_for().value_or(PciCard::kNvidia);
  if (wanted == DeviceKind::kAuto && !how_hidden(own).empty()) return {nullptr, how_hidden(own)};
  const CudaGpus gpus = count_cuda_gpus();
  if (gpus.count > 1 && launch.local_rank >= gpus.count) {
    throw Error("This host has {} ranks and {} GPUs. Start one rank for each GPU.",
                launch.local_ranks, gpus.count);
  }
  // A launcher that gives each rank its own GPU shows it as the only one.
  if (gpus.count > 0) {
    return {make_cuda_backend({gpus.count == 1 ? 0 : launch.local_rank}),
            fmt::format("{} shows {}", own == PciCard::kAmd ? "ROCm" : "CUDA", gpus.count),
            gpus.count};
  }
  if (const std::vector<PciCard> cards = list_pci_cards(pci_devices); !cards.empty()) {
    const auto found = std::ranges::find(cards, own, &PciCard::maker);
    const PciCard& card = found == cards.end() ? cards.front() : *found;
    if (wanted == DeviceKind::kAuto && !how_hidden(card.maker).empty())
      return {nullptr, how_hidden(card.maker)};
    const CudaGpus trouble = card.maker == maker_built_for() ? gpus : not_built_for(card.maker);
    throw Error("This machine has an {} GPU at PCI address {}, but {}. {}.",
                name_of_maker(card.maker), card.address, trouble.why_none, trouble.remedy);
  }
  if (wanted != DeviceKind::kAuto) {
    throw Error("No GPU can be used: {}. {}.", gpus.why_none, gpus.remedy);
  }
  return {nullptr, fmt::format("the machine has no GPU, and {}", gpus.why_none)};
}

}  // namespace

void require_build_for(PciCard::Maker maker) {
  if (maker == maker_built_for()) return;
  const CudaGpus trouble = not_built_for(maker);
  throw Error("No {} GPU can be used: {}. {}.", name_of_maker(maker), trouble.why_none,
              trouble.remedy);
}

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
    device.notes.emplace_back("This device has no TF32, so matmuls are in full fp32.");
  } else {
    device.notes.push_back(
        fmt::format("This device has no {} matmuls. They are emulated, which is slower than fp32.",
                    name_of(wanted)));
  }
  return device;
}

Device open_device(const DeviceOptions& options, Job& job, const Path& pci_devices) {
  const auto threads = static_cast<int>(options.threads.value_or(default_threads(job)));
  omp_set_num_threads(threads);
  GpuChoice gpu;
  try {
    if (options.kind != DeviceKind::kCpu) gpu = choose_gpu(options.kind, job.launch(), pci_devices);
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
  if (const int used = job.launch().local_ranks; gpu.visible > used) {
    device.notes.push_back(fmt::format(
        "{} idle. To use all {}, start that many ranks here, as --nproc_per_node {} does.",
        gpu.visible == used + 1 ? fmt::format("GPU {} is", used)
                                : fmt::format("GPUs {} to {} are", used, gpu.visible - 1),
        gpu.visible, gpu.visible));
  }
  std::ranges::copy(job.launch().notes, std::back_inserter(device.notes));
  require_own_gpu(job, *device.backend);
  return device;
}

}  // namespace hotrow
