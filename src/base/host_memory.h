#pragma once

#include <cstdint>

#include "base/file.h"

namespace hotrow {

/// Bytes that this process can still take: the host's available memory, or what its container or
/// job leaves, if that is less. Tests give another `root` for /proc and /sys.
int64_t available_host_memory(const Path& root = "/");

/// The most memory that this process has had resident.
int64_t peak_host_memory();

}  // namespace hotrow
