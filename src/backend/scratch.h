#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "backend/backend.h"

namespace hotrow {

/// Working memory for one operation at a time. It reaches its size in the first step.
class Scratch {
 public:
  explicit Scratch(Backend& backend) : backend_(backend) {}

  template <class T>
  T* array(int64_t count) {
    const auto bytes = static_cast<int64_t>(count * sizeof(T));
    if (bytes > size_ || buffers_.empty()) {
      // Queued or recorded work may still use the smaller buffers, so they stay. Doubling bounds
      // their sum.
      size_ = std::max<int64_t>({bytes, 2 * size_, 256});
      buffers_.push_back(backend_.allocate(size_));
    }
    return static_cast<T*>(buffers_.back().get());
  }

 private:
  Backend& backend_;
  std::vector<Buffer> buffers_;
  int64_t size_ = 0;
};

}  // namespace hotrow
