#pragma once

// The simulated GPU in NVIDIA's form.

#include <cuda_runtime_api.h>

#include <array>
#include <cstdint>

namespace hotrow {

constexpr const char* kSimulatedName = "simulated_gpu";
constexpr const char* kSimulatedKind = "cuda";
constexpr uint32_t kSimulatedWarpThreads = 32;
constexpr int64_t kMostSimulatedThreads = ((int64_t{1} << 31) - 1) * 256;  // Of one launch.
constexpr bool kSimulatesGraphs = true;

/// cuBLASLt's candidates, in its order.
enum SimulatedAlgorithm { kSlowAlgorithm, kFastestButRoundsOtherwise, kFasterAlgorithm, kRefuses };

/// What only this vendor's simulation has.
struct SimulatedForm {
  int driver_version = CUDART_VERSION;  ///< 0 for no driver.
  int compute_capability = 90;
  bool declines_as_invalid = false;    ///< With INVALID_VALUE in place of NOT_SUPPORTED.
  int32_t first_algorithm_splits = 1;  ///< Of the depth. cuBLASLt numbers that algorithm 66.
  std::array<int64_t, 4> products_by_algorithm{};
};

}  // namespace hotrow
