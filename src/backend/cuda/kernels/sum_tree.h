#pragma once

#include "backend/cuda/context.h"
#include "backend/cuda/kernels/launch.h"
#include "backend/cuda/kernels/packs.h"

namespace hotrow::cuda {

template <class T>
struct StoreSum {
  T* sums;
  HOTROW_PORTABLE void operator()(int64_t index, T sum) const { sums[index] = sum; }
};

/// Each of a column's `threads` adds every `threads`-th term.
template <class T, class Finish>
struct SumTreeKernel {
  const T* terms;
  int64_t count;
  int64_t width;
  int64_t threads;
  Finish finish;

  HOTROW_PORTABLE T measure(int64_t thread, int64_t col) const {
    const T* first = terms + thread * width + col;
    T sum = 0;
    add_terms(sum, int64_t{0}, ceil_div(count - thread, threads),
              [&](int64_t k) { return first[k * threads * width]; });
    return sum;
  }
};

/// Sums the columns of a [count, width] array in one launch, in an order that only its shape
/// decides, which atomics would not. One block adds a whole column, so `count` should be in the
/// thousands at most. It takes the context's scratch memory.
template <class T>
class SumTree {
 public:
  SumTree(Context& context, int64_t count, int64_t width)
      : stream_(context.stream),
        count_(count),
        width_(width),
        terms_(context.scratch.array<T>(count * width)) {}

  /// For a kernel to fill.
  T* terms() const { return terms_; }

  /// Queues the sums, and then finish(column, sum) for each column.
  template <class Finish>
  void then(const Finish& finish) const {
    // A block keeps enough neighbouring columns to use all 32 bytes of a memory access.
    const uint64_t columns = std::min(std::bit_ceil<uint64_t>(width_), 32 / sizeof(T));
    const auto threads = static_cast<int64_t>(
        std::min(std::bit_ceil<uint64_t>(count_ / kTermsInFlight), kBlockThreads / columns));
    launch_with_item_sum(stream_, Grid::of_whole_lanes(threads, width_),
                         SumTreeKernel<T, Finish>{terms_, count_, width_, threads, finish});
  }

 private:
  cudaStream_t stream_;
  int64_t count_;
  int64_t width_;
  T* terms_;
};

}  // namespace hotrow::cuda
