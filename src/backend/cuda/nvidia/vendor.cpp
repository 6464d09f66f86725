#include "backend/cuda/vendor.h"

#include "backend/cuda/cuda_backend.h"
#include "base/error.h"

namespace hotrow {
namespace cuda {
namespace {

std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

}  // namespace

const Vendor kVendor = {.kind = "cuda",
                        .runtime = "CUDA",
                        .blas = "cuBLASLt",
                        .collectives = "NCCL",
                        .collectives_file = "libnccl.so.2",
                        .how_to_get_collectives = "Install NCCL with its header, or set NCCL_HOME",
                        .replays_graphs = true};

CardFacts inspect(const Card& card) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, card.ordinal), "reading the GPU's properties");
  if (10 * properties.major + properties.minor < 75) {
    throw Error("{} has compute capability {}.{}, and hotrow needs 7.5 (Turing) or later.",
                properties.name, properties.major, properties.minor);
  }
  return {.name = properties.name,
          .generation = fmt::format("compute capability {}.{}, CUDA {}", properties.major,
                                    properties.minor, version_text(CUDART_VERSION)),
          .identity = {properties.uuid.bytes, sizeof properties.uuid},
          .total_bytes = static_cast<int64_t>(properties.totalGlobalMem),
          .has_bf16 = properties.major >= 8,
          .has_tf32 = properties.major >= 8};
}

const char* remedy(cudaError_t status) {
  switch (status) {
    case cudaErrorMemoryAllocation:
      return "Stop other programs on the GPU, which nvidia-smi lists, or use a smaller model";
    case cudaErrorDevicesUnavailable:
      return "Another program holds the GPU: see nvidia-smi, or pick one with CUDA_VISIBLE_DEVICES";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
      return "This build has no code for the GPU: rebuild with CUDAARCHS=native";
    case cudaErrorSystemDriverMismatch:
      return "The driver's library and kernel module differ: reboot after a driver update";
    case cudaErrorIllegalAddress:
    case cudaErrorMisalignedAddress:
    case cudaErrorLaunchFailure:
      return "This is likely a bug in hotrow: compute-sanitizer names the kernel";
    default:
      return "Check the GPU with nvidia-smi";
  }
}

bool is_pinned(const void* host) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, host), "copying to the GPU");
  return attributes.type == cudaMemoryTypeHost;
}

}  // namespace cuda

std::optional<PciCard::Maker> maker_built_for() {
  return PciCard::kNvidia;
}

CudaGpus count_cuda_gpus() {
  int driver = 0;
  const cudaError_t asked = cudaDriverGetVersion(&driver);
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  // The toolkit's stub of the driver's library is on the path of some build machines.
  if (status == cudaErrorStubLibrary || (asked == cudaSuccess && driver == 0)) {
    return {.why_none = "there is no NVIDIA driver",
            .remedy = "Install the driver, or start the container with --gpus all"};
  }
  if (status == cudaErrorInsufficientDriver) {
    throw Error(
        "The NVIDIA driver supports CUDA {}, and this build needs {}.0. Update the driver, or "
        "rebuild hotrow with a toolkit that is no newer than it.",
        cuda::version_text(driver), CUDART_VERSION / 1000);
  }
  if (status != cudaErrorNoDevice) cuda::check(status, "looking for GPUs");
  if (status == cudaSuccess && count > 0) return {.count = count};
  const auto selection = selection_of(PciCard::kNvidia);
  return {.why_none = selection.empty() ? "the NVIDIA driver shows no GPU"
                                        : fmt::format("{} shows no GPU", describe(selection)),
          .remedy = "Compare with nvidia-smi, and check that the job was given a GPU"};
}

}  // namespace hotrow
