#pragma once

#include <memory>
#include <optional>

#include "backend/backend.h"

namespace hotrow {

struct CpuOptions {
  int threads = 1;
  /// Whether bf16 operands are multiplied as they are. By default they are where the CPU has bf16
  /// instructions; oneDNN's emulation elsewhere is several times slower than widening to fp32.
  std::optional<bool> native_bf16{};
  /// Whether small models run in tiles. Tests turn it off to reach the path of large ones.
  bool tiles = true;
};

std::unique_ptr<Backend> make_cpu_backend(const CpuOptions& options);

}  // namespace hotrow
