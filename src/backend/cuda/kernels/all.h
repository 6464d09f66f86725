#pragma once

#include "backend/cuda/kernels/attention.h"
#include "backend/cuda/kernels/dense.h"
#include "backend/cuda/kernels/hidden.h"
#include "backend/cuda/kernels/index.h"
#include "backend/cuda/kernels/lookup.h"
#include "backend/cuda/kernels/row_update.h"
#include "backend/cuda/kernels/spill.h"
#include "backend/cuda/kernels/step.h"
#include "backend/cuda/kernels/thin_product.h"

// Defines what context.h declares. One file of a program includes it, and says what a launch is.

namespace hotrow::cuda {

void queue_kernels(const Operation& operation, Context& context) {
  std::visit([&](const auto& op) { queue(op, context); }, operation);
}

template <class T, int N>
struct RectifyKernel {
  Matrix values;

  HOTROW_PORTABLE void operator()(int64_t row, int64_t lane) const {
    T* at = values.row<T>(row) + lane * N;
    auto pack = load<N>(at);
    for (int i = 0; i < N; ++i) pack[i] = pack[i] < 0 ? 0 : pack[i];
    store(pack, at);
  }
};

void rectify(const Matrix& values, Context& context) {
  with_packs(values, {}, [&]<class T>(T, auto n) {
    constexpr int kN = decltype(n)::value;
    launch(context.stream, {values.rows, values.cols / kN}, RectifyKernel<T, kN>{values});
  });
}

template <class T>
struct RandomFillKernel {
  T* data;
  RandomKey key;

  HOTROW_PORTABLE void operator()(int64_t i, int64_t /*lane*/) const {
    data[i] = from_float<T>(key.symmetric(static_cast<uint32_t>(i)));
  }
};

void fill_at_random(void* data, NumberType type, int64_t count, uint64_t seed, Context& context) {
  with_type(type, [&]<class T>(T) {
    launch(context.stream, {count, 1},
           RandomFillKernel<T>{static_cast<T*>(data), RandomKey{seed}.at(0)});
  });
}

struct DifferenceKernel {
  const uint16_t* left;
  const uint16_t* right;
  int32_t* differs;

  HOTROW_PORTABLE void operator()(int64_t i, int64_t /*lane*/) const {
    if (left[i] != right[i]) *differs = 1;
  }
};

void mark_difference(const void* left, const void* right, int64_t bytes, int32_t* differs,
                     Context& context) {
  launch(context.stream, {bytes / 2, 1},
         DifferenceKernel{static_cast<const uint16_t*>(left), static_cast<const uint16_t*>(right),
                          differs});
}

}  // namespace hotrow::cuda
