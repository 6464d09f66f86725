#pragma once

#include <memory>
#include <optional>

#include "backend/backend.h"

namespace hotrow {

struct CpuOptions {
  int threads = 1;
  /// Whether oneDNN gets bf16 operands as they are. By default it does where the CPU has bf16
  /// instructions; its emulation elsewhere is several times slower than widening to fp32.
  std::optional<bool> bf16_in_onednn{};
  /// Whether small models run in tiles. Tests turn it off to reach the path of large ones.
  bool tiles = true;
};

std::unique_ptr<Backend> make_cpu_backend(const CpuOptions& options);

}  // namespace hotrow
