#pragma once

#include <cstdlib>

#include "base/file.h"

namespace hotrow {

/// tests/fixtures, or the GPU bundle's copy of it.
inline Path fixtures_directory() {
  const char* moved = std::getenv("HOTROW_FIXTURES");
  return moved != nullptr ? moved : HOTROW_FIXTURES;
}

}  // namespace hotrow
