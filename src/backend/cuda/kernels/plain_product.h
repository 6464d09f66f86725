#pragma once

#include "backend/cuda/kernels/sum_tree.h"

// A product of any shape and alignment, for those that the vendor's library declines. It uses no
// tensor cores.

namespace hotrow::cuda {

struct OutputPlace {
  int64_t batch;
  int64_t row;
  int64_t col;

  HOTROW_PORTABLE OutputPlace(const Matrix& c, int64_t index)
      : batch(index / c.cols / c.rows), row(index / c.cols % c.rows), col(index % c.cols) {}
};

/// A thread for each output and each piece of the depth.
template <class T>
struct PlainProductKernel {
  Product op;
  int64_t depth;
  int64_t piece_depth;
  int64_t outputs;
  float* sums;

  HOTROW_PORTABLE void operator()(int64_t piece, int64_t output) const {
    const OutputPlace at(op.c, output);
    const T* a =
        op.a.row<T>(0) + at.batch * op.a_step + at.row * (op.transpose_a ? 1 : op.a.stride);
    const T* b =
        op.b.row<T>(0) + at.batch * op.b_step + at.col * (op.transpose_b ? op.b.stride : 1);
    const int64_t a_gap = op.transpose_a ? op.a.stride : 1;
    const int64_t b_gap = op.transpose_b ? 1 : op.b.stride;
    float sum = 0;
    add_terms(sum, piece * piece_depth, least((piece + 1) * piece_depth, depth),
              [&](int64_t k) { return to_float(a[k * a_gap]) * to_float(b[k * b_gap]); });
    sums[piece * outputs + output] = sum;
  }
};

template <class T>
struct StoreProduct {
  Product op;

  HOTROW_PORTABLE void operator()(int64_t output, float sum) const {
    const OutputPlace at(op.c, output);
    T& c = op.c.row<T>(at.row)[at.batch * op.c_step + at.col];
    if (op.accumulate) sum += to_float(c);
    if (op.bias != nullptr) sum += to_float(static_cast<const T*>(op.bias)[at.col]);
    c = from_float<T>(op.relu && sum < 0 ? 0 : sum);
  }
};

inline void queue_plain(const Product& op, Context& context) {
  const int64_t outputs = op.count * op.c.rows * op.c.cols;
  const int64_t piece_depth = round_up(ceil_div(op.depth(), ceil_div(kBusyThreads, outputs)), 32);
  const int64_t pieces = ceil_div(op.depth(), piece_depth);
  const SumTree<float> tree(context, pieces, outputs);
  with_type(op.a.type, [&]<class T>(T) {
    launch(context.stream, {pieces, outputs},
           PlainProductKernel<T>{op, op.depth(), piece_depth, outputs, tree.terms()});
  });
  with_type(op.c.type, [&]<class T>(T) { tree.then(StoreProduct<T>{op}); });
}

}  // namespace hotrow::cuda
