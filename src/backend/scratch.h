#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "backend/backend.h"

namespace hotrow {

/// Memory for one use at a time, which grows to the largest that is asked for. An operation's
/// working memory reaches its size in the first step.
class Scratch {
 public:
  /// It starts with `bytes` at `data`, which it does not own.
  explicit Scratch(Backend& backend, void* data = nullptr, int64_t bytes = 0)
      : backend_(backend), data_(data), size_(bytes) {}

  template <class T>
  T* array(int64_t count) {
    const auto bytes = static_cast<int64_t>(count * sizeof(T));
    if (bytes > size_ || data_ == nullptr) {
      // Queued or recorded work may still use the smaller buffers, so they stay. Doubling bounds
      // their sum.
      size_ = std::max<int64_t>({bytes, 2 * size_, 256});
      data_ = buffers_.emplace_back(backend_.allocate(size_)).get();
    }
    return static_cast<T*>(data_);
  }

 private:
  Backend& backend_;
  std::vector<Buffer> buffers_;
  void* data_;
  int64_t size_;
};

}  // namespace hotrow
