// The calls of the CUDA runtime that have no twin in HIP, or one that means something else.

#include "simulated_gpu/simulated_gpu.h"

using hotrow::simulated_machine;

// The names are CUDA's.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

cudaError_t cudaDriverGetVersion(int* version) {
  *version = simulated_machine().driver_version;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (simulated_machine().driver_version / 1000 < CUDART_VERSION / 1000)
    return cudaErrorInsufficientDriver;
  *count = simulated_machine().gpus;
  return *count > 0 ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int gpu) {
  *properties = {.name = "Simulated GPU"};
  properties->uuid.bytes[0] = static_cast<char>(gpu);
  properties->totalGlobalMem = simulated_machine().memory_bytes;
  properties->major = simulated_machine().compute_capability / 10;
  properties->minor = simulated_machine().compute_capability % 10;
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** data, size_t bytes) {
  return hotrow::simulate_pinning(data, bytes);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* data) {
  attributes->type =
      hotrow::is_simulated_pinned(data) ? cudaMemoryTypeHost : cudaMemoryTypeUnregistered;
  return cudaSuccess;
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
