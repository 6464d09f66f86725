#pragma once

// The simulated GPU in AMD's form.

#include <cuda_runtime_api.h>

#include <cstdint>

// Names that the simulation uses, and the back end does not.
#define cudaErrorIllegalState hipErrorIllegalState
#define cudaErrorInvalidConfiguration hipErrorInvalidConfiguration
#define cudaErrorInvalidDevice hipErrorInvalidDevice
#define cudaErrorInvalidResourceHandle hipErrorInvalidResourceHandle
#define cudaErrorInvalidValue hipErrorInvalidValue
#define cudaErrorNoKernelImageForDevice hipErrorNoBinaryForGpu
#define cudaErrorStreamCaptureImplicit hipErrorStreamCaptureImplicit
#define cudaErrorStreamCaptureUnsupported hipErrorStreamCaptureUnsupported
#define cudaEventElapsedTime hipEventElapsedTime
#define cudaMemcpyKind hipMemcpyKind
#define cudaStreamCaptureMode hipStreamCaptureMode
#define CUevent_st ihipEvent_t
#define CUgraph_st ihipGraph
#define CUgraphExec_st hipGraphExec
#define CUstream_st ihipStream_t

namespace hotrow {

constexpr const char* kSimulatedName = "simulated_amd_gpu";
constexpr const char* kSimulatedKind = "rocm";
constexpr uint32_t kSimulatedWarpThreads = 64;
constexpr int64_t kMostSimulatedThreads = (int64_t{1} << 32) - 1;  // Of one launch.
constexpr bool kSimulatesGraphs = false;

/// What only this vendor's simulation has.
struct SimulatedForm {
  const char* architecture = "gfx942:sramecc+:xnack-";
  bool lacks_workspace = false;
  /// As HIP 5 does. Later ones describe it as no memory of theirs.
  bool refuses_ordinary_pointers = false;
};

}  // namespace hotrow
