// The calls of HIP's runtime that have no twin in CUDA, or one that means something else.

#include <cstdio>

#include "simulated_gpu/simulated_gpu.h"

using hotrow::simulated_machine;

// The names are HIP's.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

hipError_t hipGetDeviceCount(int* count) {
  *count = simulated_machine().gpus;
  return *count > 0 ? hipSuccess : hipErrorNoDevice;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int /*gpu*/) {
  *properties = {.name = "Simulated GPU"};
  properties->totalGlobalMem = simulated_machine().memory_bytes;
  std::snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s",
                simulated_machine().architecture);
  return hipSuccess;
}

/// These cards have none.
hipError_t hipDeviceGetUuid(hipUUID* uuid, hipDevice_t /*gpu*/) {
  *uuid = {};
  return hipSuccess;
}

hipError_t hipDeviceGetPCIBusId(char* address, int bytes, int gpu) {
  return std::snprintf(address, bytes, "0000:%02x:00.0", gpu) < bytes ? hipSuccess
                                                                      : hipErrorInvalidValue;
}

hipError_t hipHostMalloc(void** data, size_t bytes, unsigned flags) {
  // Other kinds need not show a kernel's writes to the host at an event.
  if (flags != hipHostMallocDefault) return hipErrorInvalidValue;
  return hotrow::simulate_pinning(data, bytes);
}

hipError_t hipPointerGetAttributes(hipPointerAttribute_t* attributes, const void* data) {
  *attributes = {};
  if (!hotrow::is_simulated_pinned(data))
    return simulated_machine().refuses_ordinary_pointers ? hipErrorInvalidValue : hipSuccess;
  attributes->hostPointer = attributes->devicePointer = const_cast<void*>(data);
  return hipSuccess;
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
