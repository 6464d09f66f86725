#pragma once

#include "backend/cuda/context.h"
#include "backend/cuda/kernels/launch.h"
#include "backend/cuda/kernels/packs.h"

namespace hotrow::cuda {

constexpr int64_t kTreeFanIn = 64;

template <class T>
struct StoreSum {
  T* sums;
  HOTROW_PORTABLE void operator()(int64_t index, T sum) const { sums[index] = sum; }
};

template <class T, class Finish>
struct SumTreeLevel {
  const T* terms;
  int64_t count;
  int64_t width;
  Finish finish;

  HOTROW_PORTABLE void operator()(int64_t group, int64_t col) const {
    const int64_t begin = group * kTreeFanIn;
    T sum = 0;
    add_terms(sum, begin, least(begin + kTreeFanIn, count),
              [&](int64_t k) { return terms[k * width + col]; });
    finish(group * width + col, sum);
  }
};

/// Sums the columns of a [count, width] array in an order that only its shape decides, which
/// atomics would not. It takes the context's scratch memory.
template <class T>
class SumTree {
 public:
  SumTree(Context& context, int64_t count, int64_t width)
      : stream_(context.stream), count_(count), width_(width) {
    int64_t rows = count;
    for (int64_t level = count; level > kTreeFanIn; rows += level) {
      level = ceil_div(level, kTreeFanIn);
    }
    terms_ = context.scratch.array<T>(rows * width);
  }

  /// For a kernel to fill.
  T* terms() const { return terms_; }

  /// Queues the sums, and then finish(column, sum) for each column.
  template <class Finish>
  void then(const Finish& finish) const {
    T* level = terms_;
    int64_t count = count_;
    while (count > kTreeFanIn) {
      T* above = level + count * width_;
      const int64_t groups = ceil_div(count, kTreeFanIn);
      launch(stream_, {groups, width_},
             SumTreeLevel<T, StoreSum<T>>{level, count, width_, {above}});
      level = above;
      count = groups;
    }
    launch(stream_, {1, width_}, SumTreeLevel<T, Finish>{level, count, width_, finish});
  }

 private:
  cudaStream_t stream_;
  int64_t count_;
  int64_t width_;
  T* terms_;
};

}  // namespace hotrow::cuda
