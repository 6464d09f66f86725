#pragma once

#include "backend/cuda/context.h"
#include "backend/cuda/kernels/launch.h"
#include "backend/cuda/kernels/row_access.h"

// The sum of a row's gradient, at a cost that hardly grows with how often the row occurs.
//
// Once sorted, a row's occurrences are one run of positions. Aligned spans of 32, 512 and 8,192
// positions that lie within one run are summed first, each by threads of its own. A row then adds
// the ragged ends of its run and the few spans between them, so an id that fills a million
// positions takes about 250 additions. The order depends on the batch alone.

namespace hotrow::cuda {

constexpr int kSpanLevels = 3;

/// A span of `level` has 2^this parts: positions at level 0, and spans of the level below above it.
HOTROW_PORTABLE constexpr int span_part_bits(int level) {
  return level == 0 ? 5 : 4;
}

HOTROW_PORTABLE constexpr int span_bits(int level) {
  return span_part_bits(0) + level * span_part_bits(1);
}

template <class T, int N>
struct RowGradients {
  UpdateRows op;
  float* span_sums[kSpanLevels];  ///< [spans, dim]. Those that cross a run's end hold nothing.

  /// Adds parts [begin, end) of the spans of `level`.
  HOTROW_PORTABLE void add_parts(Floats<N>& sum, int level, uint32_t begin, uint32_t end,
                                 int64_t col) const {
    const BatchIndex& index = op.index;
    const int64_t dim = op.store.dim;
    if (level > 0) {
      const float* below = span_sums[level - 1] + col;
      return add_terms(sum, begin, end, [&](uint32_t k) { return load<N>(below + k * dim); });
    }
    if (begin == end) return;
    const auto gradient = [&](uint32_t k) {
      const uint32_t bag = index.sorted_bags[k];
      return load<N>(op.pooled_gradient.row<T>(index.sample_of(bag)) + index.feature_of(bag) * dim +
                     col);
    };
    // A run is all of one table. A branch for each term would keep its loads from overlapping.
    const TableLayout& first = index.tables[index.feature_of(index.sorted_bags[begin])];
    if (first.pooling == Pooling::kSum && !first.shares_with_a_mean) {
      return add_terms(sum, begin, end, gradient);
    }
    HOTROW_KEEP_LOOP
    for (uint32_t k = begin; k < end; ++k) {
      const uint32_t bag = index.sorted_bags[k];
      sum += gradient(k) * index.bag_weight(index.feature_of(bag), index.sample_of(bag));
    }
  }

  /// Columns [col, col + N) of the gradient of distinct row `u`.
  HOTROW_PORTABLE Floats<N> of(int64_t u, int64_t col) const {
    if (op.phase == UpdateRows::kApply) return load<N>(op.gradient_of(u) + col);
    Floats<N> sum;
    if (op.regularizer != 0) {
      sum = load_row<N>(op.store, op.slots[u], col) * (op.regularizer * op.state->loss_scale);
    }
    uint32_t begin = op.index.starts[u];
    uint32_t end = op.index.starts[u + 1];
    HOTROW_KEEP_LOOP
    for (int level = 0;; ++level) {
      const int bits = span_part_bits(level);
      const uint32_t first_span = (begin + (1U << bits) - 1) >> bits;
      const uint32_t end_span = end >> bits;
      const bool has_spans = level < kSpanLevels && first_span < end_span;
      add_parts(sum, level, begin, has_spans ? first_span << bits : end, col);
      if (!has_spans) return sum;
      add_parts(sum, level, end_span << bits, end, col);
      begin = first_span;
      end = end_span;
    }
  }
};

template <class T, int N>
struct SpanSumKernel {
  RowGradients<T, N> gradients;
  int level;

  HOTROW_PORTABLE void operator()(int64_t span, int64_t lane) const {
    const BatchIndex& index = gradients.op.index;
    const int64_t first = span << span_bits(level);
    const int64_t last = first + (1 << span_bits(level)) - 1;
    if (index.sorted_keys[first] != index.sorted_keys[last]) return;
    const int bits = span_part_bits(level);
    Floats<N> sum;
    gradients.add_parts(sum, level, span << bits, (span + 1) << bits, lane * N);
    store(sum, gradients.span_sums[level] + span * gradients.op.store.dim + lane * N);
  }
};

/// Queues the sums of spans, into the context's scratch memory.
template <class T, int N>
RowGradients<T, N> sum_spans(const UpdateRows& op, Context& context) {
  RowGradients<T, N> gradients{op, {}};
  if (op.phase == UpdateRows::kApply) return gradients;
  const int64_t dim = op.store.dim;
  const auto spans = [&](int level) { return op.index.capacity >> span_bits(level); };
  int64_t all_spans = 0;
  for (int level = 0; level < kSpanLevels; ++level) all_spans += spans(level);
  const uint32_t* ids = op.index.offsets + op.index.features * op.index.samples;
  auto* sums = context.scratch.array<float>(all_spans * dim);
  for (int level = 0; level < kSpanLevels; ++level) {
    gradients.span_sums[level] = sums;
    sums += spans(level) * dim;
    launch(context.stream, Grid(spans(level), dim / N).up_to(ids, span_bits(level)),
           SpanSumKernel<T, N>{gradients, level});
  }
  return gradients;
}

}  // namespace hotrow::cuda
