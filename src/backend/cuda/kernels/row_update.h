#pragma once

#include "backend/cuda/kernels/row_gradients.h"
#include "backend/cuda/kernels/step.h"

// The tables' optimisers: each distinct row is read and written once.

namespace hotrow::cuda {

template <class T, int N>
struct RowUpdateKernel {
  RowGradients<T, N> gradients;

  HOTROW_PORTABLE void operator()(int64_t u, int64_t lane) const {
    const UpdateRows& op = gradients.op;
    if (op.state->skip != 0 || op.passes_over(u)) return;
    const int64_t dim = op.store.dim;
    const int64_t col = lane * N;
    const int64_t slot = op.slots[u];
    // First, so that the row is on its way from memory while its gradient is summed.
    HeldWeights<N> held(op.optimizer.kind, load_row<N>(op.store, slot, col), op.store.moments,
                        slot * op.optimizer.state_width(dim) + col, dim);
    const UpdateRule rule(op.optimizer, *op.state);
    store_row(held.update(rule, gradients.of(u, col)), op, u, col);
    if (lane == 0) op.store.touched[slot] = 1;
  }
};

template <class T, int N>
struct RowSumKernel {
  RowGradients<T, N> gradients;

  HOTROW_PORTABLE void operator()(int64_t u, int64_t lane) const {
    const UpdateRows& op = gradients.op;
    store(gradients.of(u, lane * N), op.gradient_of(u) + lane * N);
    if (op.hits != nullptr && lane == 0) op.hits[op.slots[u]] = 1;
  }
};

/// A row's rate depends on its whole gradient, so its lanes meet halfway.
template <class T, int N>
struct RowwiseAdagradKernel {
  struct Part {
    float sum = 0;      ///< Of the squared gradient.
    float squares = 0;  ///< The row's state, read before any lane writes it.
    Floats<N> first_gradient;
  };

  RowGradients<T, N> gradients;

  HOTROW_PORTABLE bool has_work(int64_t u) const {
    return gradients.op.state->skip == 0 && !gradients.op.passes_over(u);
  }

  HOTROW_PORTABLE Part measure(int64_t u, int64_t lane) const {
    const UpdateRows& op = gradients.op;
    Part part;
    if (!has_work(u)) return part;
    part.squares = op.store.moments[op.slots[u]];
    HOTROW_KEEP_LOOP
    for (int64_t col = lane * N; col < op.store.dim; col += int64_t{kWarpThreads} * N) {
      const auto gradient = gradients.of(u, col);
      if (col == lane * N) part.first_gradient = gradient;
      for (int i = 0; i < N; ++i) part.sum += gradient[i] * gradient[i];
    }
    return part;
  }

  HOTROW_PORTABLE void finish(int64_t u, int64_t lane, Part part) const {
    const UpdateRows& op = gradients.op;
    if (!has_work(u)) return;
    const int64_t dim = op.store.dim;
    const int64_t slot = op.slots[u];
    const float rate = UpdateRule(op.optimizer, *op.state)
                           .rowwise_rate(part.sum / static_cast<float>(dim), part.squares);
    HOTROW_KEEP_LOOP
    for (int64_t col = lane * N; col < dim; col += int64_t{kWarpThreads} * N) {
      auto weights = load_row<N>(op.store, slot, col);
      weights += (col == lane * N ? part.first_gradient : gradients.of(u, col)) * -rate;
      store_row(weights, op, u, col);
    }
    if (lane != 0) return;
    op.store.moments[slot] = part.squares;
    op.store.touched[slot] = 1;
  }
};

template <class T, int N>
void queue_row_update(const UpdateRows& op, Context& context) {
  const RowGradients<T, N> gradients = sum_spans<T, N>(op, context);
  const int64_t lanes = op.store.dim / N;
  const auto distinct_rows = [&](int64_t row_lanes) {
    return Grid(op.index.capacity, row_lanes).up_to(op.index.distinct_count);
  };
  if (op.phase == UpdateRows::kSum) {
    launch(context.stream, distinct_rows(lanes), RowSumKernel<T, N>{gradients});
  } else if (op.optimizer.kind == OptimizerKind::kRowwiseAdagrad) {
    launch_with_lane_sum(context.stream, distinct_rows(least(lanes, kWarpThreads)),
                         RowwiseAdagradKernel<T, N>{gradients});
  } else {
    launch(context.stream, distinct_rows(lanes), RowUpdateKernel<T, N>{gradients});
  }
}

inline void queue(const UpdateRows& op, Context& context) {
  const int64_t dim = op.store.dim;
  with_type(op.pooled_gradient.type, [&]<class T>(T) {
    with_pack_size<kWidestPack<float>>(
        {op.pooled_gradient, rows_of(op.store), rows_of(op.store.moments, dim),
         rows_of(op.row_gradients, dim)},
        [&](auto n) { queue_row_update<T, decltype(n)::value>(op, context); });
  });
}

struct RegularizeKernel {
  RegularizeRows op;
  HOTROW_PORTABLE void operator()(int64_t slot, int64_t col) const { op(slot, col); }
};

inline void queue(const RegularizeRows& op, Context& context) {
  launch(context.stream, {op.slots, op.store.dim}, RegularizeKernel{op});
}

}  // namespace hotrow::cuda
