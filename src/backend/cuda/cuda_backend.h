#pragma once

#include <memory>
#include <optional>
#include <string>

#include "backend/backend.h"
#include "backend/pci_cards.h"

// The GPU back end. A build has it for NVIDIA's cards through CUDA, or for AMD's through ROCm.

namespace hotrow {

/// Empty for a build with neither.
std::optional<PciCard::Maker> maker_built_for();

/// What the vendor's runtime shows this process. Looking opens no context.
struct CudaGpus {
  int count = 0;
  /// With a count of 0: the reason, and what would change it.
  std::string why_none;
  std::string remedy;
};

/// Throws if there is a driver that cannot be used.
CudaGpus count_cuda_gpus();

struct CudaOptions {
  int ordinal = 0;
  /// Smaller products take cuBLASLt's first algorithm untimed: they are a few microseconds each.
  double least_flops_to_time = 1e9;
  /// Within another framework's process, whose settings stay, and which does the products.
  bool is_guest = false;
};

/// Throws, with the reason, if that GPU cannot run this build.
std::unique_ptr<Backend> make_cuda_backend(const CudaOptions& options);

}  // namespace hotrow
