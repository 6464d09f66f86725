#include "backend/cuda/status.h"

#include <exception>
#include <iostream>

#include "base/error.h"

namespace hotrow::cuda {
namespace {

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

}  // namespace

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  // Otherwise the runtime keeps the error, and CUB reports it as its own.
  cudaGetLastError();
  throw Error("CUDA failed while {}: {} ({}). {}.", doing, cudaGetErrorString(status),
              cudaGetErrorName(status), remedy(status));
}

void check_release(bool succeeded, const char* what) noexcept {
  // After a fault every call fails, and the first error is the one to read.
  if (succeeded || std::uncaught_exceptions() > 0) return;
  std::cerr << "warning: CUDA failed to release " << what << ".\n";
}

}  // namespace hotrow::cuda
