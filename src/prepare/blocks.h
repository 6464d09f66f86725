#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>

#include "base/parallel_tasks.h"

namespace hotrow {

/// This many rows, in two forms, stay in a core's cache.
constexpr int64_t kBlockRows = 2048;

/// Hands out the range [first, end) in blocks, in order, to threads that each keep state of their
/// own.
class Blocks {
 public:
  struct Block {
    int64_t first;
    int64_t count;
  };

  Blocks(int64_t first, int64_t end, int64_t size = kBlockRows)
      : next_(first), end_(end), size_(size) {}

  std::optional<Block> next() {
    const int64_t first = next_.fetch_add(size_);
    if (first >= end_) return std::nullopt;
    return Block{first, std::min(size_, end_ - first)};
  }

  /// Runs `work`, which calls next(), on each of `threads`. If one throws, the rest get no more.
  void share_among(int threads, const auto& work) {
    run_parallel_tasks(threads, [&](int64_t) {
      try {
        work();
      } catch (...) {
        next_ = end_;
        throw;
      }
    });
  }

 private:
  std::atomic<int64_t> next_;
  int64_t end_;
  int64_t size_;
};

}  // namespace hotrow
