#include "backend/cuda/vendor.h"

#include <hip/hip_version.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "backend/cuda/cuda_backend.h"
#include "base/error.h"

namespace hotrow {
namespace cuda {
namespace {

/// Not every card has a UUID, and the parts of a partitioned one may share theirs.
std::string identity_of(const Card& card) {
  hipUUID uuid{};
  check(hipDeviceGetUuid(&uuid, card.ordinal), "reading the GPU's properties");
  std::array<char, 32> address{};
  check(hipDeviceGetPCIBusId(address.data(), address.size(), card.ordinal),
        "reading the GPU's properties");
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return std::string(uuid.bytes, sizeof uuid.bytes) + address.data() + host.data();
}

}  // namespace

const Vendor kVendor = {.kind = "rocm",
                        .runtime = "HIP",
                        .blas = "rocBLAS",
                        .collectives = "RCCL",
                        .collectives_file = "librccl.so.1",
                        .how_to_get_collectives = "Install ROCm's rccl-dev package",
                        // Replays can corrupt results on the MI300X (ROCm/clr, issue 279).
                        .replays_graphs = false};

CardFacts inspect(const Card& card) {
  hipDeviceProp_t properties{};
  check(hipGetDeviceProperties(&properties, card.ordinal), "reading the GPU's properties");
  // Features follow the name, as in gfx942:sramecc+:xnack-.
  const std::string target = properties.gcnArchName;
  const std::string architecture = target.substr(0, target.find(':'));
  // The name comes from a file of libdrm's, which a container may lack.
  const std::string name = properties.name[0] == '\0' ? "AMD GPU" : properties.name;
  // Some releases of HIP abort at the launch of a kernel that has no code for the card.
  const std::string built = HOTROW_ROCM_ARCHITECTURES;
  if ((' ' + built + ' ').find(' ' + architecture + ' ') == std::string::npos) {
    throw Error(
        "{0} is a {1}, and this build has code only for {2}. Pick another card with "
        "HIP_VISIBLE_DEVICES, or run `HIPARCHS={1} make clean all`.",
        name, architecture, built);
  }
  return {.name = name,
          .generation =
              fmt::format("{}, HIP {}.{}", architecture, HIP_VERSION_MAJOR, HIP_VERSION_MINOR),
          .identity = identity_of(card),
          .total_bytes = static_cast<int64_t>(properties.totalGlobalMem),
          .has_bf16 = true,
          // AMD calls it XF32.
          .has_tf32 = architecture == "gfx942"};
}

const char* remedy(hipError_t status) {
  switch (status) {
    case hipErrorOutOfMemory:
      return "Stop other programs on the GPU, which amd-smi lists, or use a smaller model";
    case hipErrorNoBinaryForGpu:
    case hipErrorInvalidDeviceFunction:
      return "This build has no code for the GPU: set HIPARCHS to the gfx name that rocminfo "
             "gives, and run `make clean all`";
    case hipErrorIllegalAddress:
    case hipErrorLaunchFailure:
      return "This is likely a bug in hotrow: AMD_SERIALIZE_KERNEL=3 AMD_LOG_LEVEL=3 names the "
             "kernel";
    default:
      return "Check the GPU with amd-smi and rocminfo";
  }
}

bool is_pinned(const void* host) {
  hipPointerAttribute_t attributes{};
  const hipError_t status = hipPointerGetAttributes(&attributes, host);
  // Some releases take ordinary memory for a mistake, and keep that as the thread's last error.
  if (status == hipErrorInvalidValue) {
    static_cast<void>(hipGetLastError());
    return false;
  }
  check(status, "copying to the GPU");
  // The field for the memory's type has changed its name and its values. This one has not.
  return attributes.hostPointer != nullptr && attributes.devicePointer != nullptr;
}

}  // namespace cuda

std::optional<PciCard::Maker> maker_built_for() {
  return PciCard::kAmd;
}

CudaGpus count_cuda_gpus() {
  int count = 0;
  const hipError_t status = hipGetDeviceCount(&count);
  if (status == hipSuccess && count > 0) return {.count = count};
  static_cast<void>(hipGetLastError());
  if (const auto selection = selection_of(PciCard::kAmd); !selection.empty()) {
    return {.why_none = fmt::format("{} shows no GPU", describe(selection)),
            .remedy = "Compare with amd-smi, and check that the job was given a GPU"};
  }
  // HIP's own status does not tell these apart.
  if (access("/dev/kfd", R_OK | W_OK) != 0) {
    if (errno != ENOENT) {
      return {.why_none = "this user may not open /dev/kfd",
              .remedy = "Join the groups render and video, and log in again"};
    }
    return {.why_none = "there is no AMD driver",
            .remedy =
                "Install the amdgpu driver, or start the container with --device /dev/kfd "
                "--device /dev/dri"};
  }
  if (status != hipErrorNoDevice) cuda::check(status, "looking for GPUs");
  return {.why_none = "the AMD driver shows no GPU",
          .remedy = "Compare with rocminfo, and check that the job was given a GPU"};
}

}  // namespace hotrow
