#pragma once

#include "backend/cuda/kernels/sum_tree.h"

// Fused causal attention. A block takes one head of 16 neighbouring steps, whatever sequences they
// are of, and meets the steps that they see, or that see them, 16 at a time in shared memory. Each
// thread has one pair of a query and a key, and then a sixteenth of one step's sums.

namespace hotrow::cuda {

constexpr int kTileSteps = 16;
static_assert(kTileSteps * kTileSteps == kBlockThreads);

enum class AttentionPart { kOutput, kQueryGradient, kKeyAndValueGradients };

template <class T, AttentionPart kPart>
struct AttentionKernel {
  /// The spare column puts the rows of one column in different banks.
  using Rows = float[kTileSteps][Attention::kWidestHead + 1];
  using Pairs = float[kTileSteps][kTileSteps + 1];
  using Sums = Floats<Attention::kWidestHead / kTileSteps>;
  struct Shared {
    Rows q, k, v, upstream;
    Pairs weights, slopes;
    float totals[kTileSteps];  ///< The logarithm of each query's softmax sum.
    float means[kTileSteps];   ///< The mean gradient by its weights, under that softmax.
  };
  struct Place {
    int64_t head, first_query, first_key;
  };

  Attention op;
  Matrix output_gradient, qkv_gradient;
  float* bias_sums;  ///< [blocks, longest], or null.

  template <class Block>
  HOTROW_PORTABLE void operator()(int64_t item, const Block& block, Shared& shared) const {
    const int64_t first = item / op.heads * kTileSteps;
    const Place own{item % op.heads, first, first};
    if constexpr (kPart == AttentionPart::kKeyAndValueGradients) {
      for_keys(own, block, shared);
    } else {
      for_queries(own, bias_sums == nullptr ? nullptr : bias_sums + item * op.longest, block,
                  shared);
    }
  }

 private:
  template <class Block>
  HOTROW_PORTABLE void for_queries(Place at, float* bias, const Block& block,
                                   Shared& shared) const {
    const int64_t first = at.first_query;
    const int64_t begin =
        first < op.jagged.steps ? op.jagged.start_of(first) / kTileSteps * kTileSteps : first + 1;
    typename Block::template Own<Sums> sums;
    load_queries(at, block, shared);
    if (kPart == AttentionPart::kOutput && !op.is_pointwise) find_totals(at, begin, block, shared);
    block.each([&](uint32_t thread) {
      sums[thread] = {};
      for (int64_t i = thread; bias != nullptr && i < op.longest; i += kBlockThreads) bias[i] = 0;
    });
    for (at.first_key = begin; at.first_key <= first; at.first_key += kTileSteps) {
      block.each([&](uint32_t thread) { load_keys(at, thread, shared); });
      block.each([&](uint32_t thread) { weigh(at, thread, shared); });
      block.each([&](uint32_t thread) {
        if (kPart == AttentionPart::kOutput)
          return add<false>(shared.weights, shared.v, thread, sums[thread]);
        add<false>(shared.slopes, shared.k, thread, sums[thread]);
        if (bias != nullptr) add_diagonal(at, static_cast<int>(thread), shared, bias);
      });
    }
    block.each([&](uint32_t thread) {
      if (kPart == AttentionPart::kOutput)
        return save(sums[thread], 1, op.output, 0, at.head, first, thread);
      save(sums[thread], op.scale, qkv_gradient, 0, at.head, first, thread);
    });
  }

  template <class Block>
  HOTROW_PORTABLE void for_keys(Place at, const Block& block, Shared& shared) const {
    const int64_t first = at.first_key, last = least(first + kTileSteps, op.jagged.steps) - 1;
    const int64_t end = last < first ? first : op.jagged.offsets[op.jagged.owners[last] + 1];
    typename Block::template Own<Sums> of_keys, of_values;
    block.each([&](uint32_t thread) {
      of_keys[thread] = of_values[thread] = {};
      load_keys(at, thread, shared);
    });
    for (; at.first_query < end; at.first_query += kTileSteps) {
      load_queries(at, block, shared);
      block.each([&](uint32_t thread) { weigh(at, thread, shared); });
      block.each([&](uint32_t thread) {
        add<true>(shared.slopes, shared.q, thread, of_keys[thread]);
        add<true>(shared.weights, shared.upstream, thread, of_values[thread]);
      });
    }
    block.each([&](uint32_t thread) {
      save(of_keys[thread], op.scale, qkv_gradient, 1, at.head, first, thread);
      save(of_values[thread], 1, qkv_gradient, 2, at.head, first, thread);
    });
  }

  HOTROW_PORTABLE T* in(const Matrix& matrix, int64_t part, int64_t head, int64_t step) const {
    return matrix.row<T>(step) + part * op.output.cols + head * op.head_width();
  }

  HOTROW_PORTABLE void fetch(const Matrix& matrix, int64_t part, int64_t head, int64_t first,
                             uint32_t thread, Rows& rows) const {
    const uint32_t row = thread / kTileSteps;
    const T* from = first + row < op.jagged.steps ? in(matrix, part, head, first + row) : nullptr;
    for (int64_t col = thread % kTileSteps, end = op.head_width(); col < end; col += kTileSteps)
      rows[row][col] = from == nullptr ? 0 : to_float(from[col]);
  }

  HOTROW_PORTABLE void save(const Sums& sums, float scale, const Matrix& matrix, int64_t part,
                            int64_t head, int64_t first, uint32_t thread) const {
    const int64_t step = first + thread / kTileSteps;
    for (int n = 0; n < Attention::kWidestHead / kTileSteps; ++n) {
      const int col = n * kTileSteps + static_cast<int>(thread % kTileSteps);
      if (step < matrix.rows && col < op.head_width())
        put(in(matrix, part, head, step) + col, scale * sums[n]);
    }
  }

  HOTROW_PORTABLE void load_keys(const Place& at, uint32_t thread, Shared& shared) const {
    fetch(op.qkv, 1, at.head, at.first_key, thread, shared.k);
    fetch(op.qkv, 2, at.head, at.first_key, thread, shared.v);
  }

  template <class Block>
  HOTROW_PORTABLE void load_queries(const Place& at, const Block& block, Shared& shared) const {
    block.each([&](uint32_t thread) {
      fetch(op.qkv, 0, at.head, at.first_query, thread, shared.q);
      if (kPart != AttentionPart::kOutput)
        fetch(output_gradient, 0, at.head, at.first_query, thread, shared.upstream);
    });
    if (kPart == AttentionPart::kOutput || op.is_pointwise) return;
    block.each([&](uint32_t row) {
      const int64_t step = at.first_query + row;
      if (row >= kTileSteps || step >= op.jagged.steps) return;
      const T* output = in(op.output, 0, at.head, step);
      float mean = 0;
      for (int64_t col = 0; col < op.head_width(); ++col)
        mean += shared.upstream[row][col] * to_float(output[col]);
      shared.means[row] = mean;
      shared.totals[row] = op.totals.row<float>(step)[at.head];
    });
  }

  HOTROW_PORTABLE float dot(const Rows& queries, const Rows& keys, uint32_t thread) const {
    float sum = 0;
    for (int col = 0, end = static_cast<int>(op.head_width()); col < end; ++col)
      sum += queries[thread / kTileSteps][col] * keys[thread % kTileSteps][col];
    return sum;
  }

  /// Of the thread's pair. Minus infinity if the query does not see the key.
  HOTROW_PORTABLE float score_of(const Place& at, uint32_t thread, const Shared& shared) const {
    const int64_t query = at.first_query + thread / kTileSteps;
    const int64_t key = at.first_key + thread % kTileSteps;
    if (query >= op.jagged.steps || key > query || key < op.jagged.start_of(query))
      return -INFINITY;
    return op.scale * dot(shared.q, shared.k, thread) +
           (op.bias == nullptr ? 0 : op.bias[op.longest - 1 + key - query]);
  }

  /// Each thread keeps a running maximum and sum of every sixteenth key.
  template <class Block>
  HOTROW_PORTABLE void find_totals(Place at, int64_t begin, const Block& block,
                                   Shared& shared) const {
    Pairs &tops = shared.weights, &sums = shared.slopes;
    block.each([&](uint32_t thread) {
      tops[thread / kTileSteps][thread % kTileSteps] = -INFINITY;
      sums[thread / kTileSteps][thread % kTileSteps] = 0;
    });
    for (at.first_key = begin; at.first_key <= at.first_query; at.first_key += kTileSteps) {
      block.each(
          [&](uint32_t thread) { fetch(op.qkv, 1, at.head, at.first_key, thread, shared.k); });
      block.each([&](uint32_t thread) {
        const float score = score_of(at, thread, shared);
        if (score == -INFINITY) return;
        float& top = tops[thread / kTileSteps][thread % kTileSteps];
        float& sum = sums[thread / kTileSteps][thread % kTileSteps];
        const float higher = fmaxf(top, score);
        sum = sum * quick_exp(top - higher) + quick_exp(score - higher);
        top = higher;
      });
    }
    block.each([&](uint32_t row) {
      if (row >= kTileSteps || at.first_query + row >= op.jagged.steps) return;
      float top = -INFINITY, sum = 0;
      for (int j = 0; j < kTileSteps; ++j) top = fmaxf(top, tops[row][j]);
      for (int j = 0; j < kTileSteps; ++j) sum += sums[row][j] * quick_exp(tops[row][j] - top);
      op.totals.row<float>(at.first_query + row)[at.head] = shared.totals[row] = top + logf(sum);
    });
  }

  HOTROW_PORTABLE void weigh(const Place& at, uint32_t thread, Shared& shared) const {
    const uint32_t i = thread / kTileSteps, j = thread % kTileSteps;
    const float score = score_of(at, thread, shared);
    shared.weights[i][j] = shared.slopes[i][j] = 0;
    if (score == -INFINITY) return;
    const float share = 1 / static_cast<float>(op.longest);
    const float weight =
        op.is_pointwise ? silu(score) * share : quick_exp(score - shared.totals[i]);
    shared.weights[i][j] = weight;
    if (kPart == AttentionPart::kOutput) return;
    const float gradient = dot(shared.upstream, shared.v, thread);
    shared.slopes[i][j] = op.is_pointwise ? gradient * silu_slope(score) * share
                                          : weight * (gradient - shared.means[i]);
  }

  /// The thread's part of pairs times rows, or of the transposed pairs times rows.
  template <bool kTransposed>
  HOTROW_PORTABLE void add(const Pairs& pairs, const Rows& rows, uint32_t thread,
                           Sums& sums) const {
    const uint32_t i = thread / kTileSteps;
    const auto width = static_cast<int>(op.head_width());
    HOTROW_KEEP_LOOP
    for (int j = 0; j < kTileSteps; ++j) {
      const float factor = kTransposed ? pairs[j][i] : pairs[i][j];
      for (int n = 0; n < Attention::kWidestHead / kTileSteps; ++n) {
        const int col = n * kTileSteps + static_cast<int>(thread % kTileSteps);
        if (col < width) sums[n] += factor * rows[j][col];
      }
    }
  }

  /// The pairs on one diagonal share one entry of the bias.
  HOTROW_PORTABLE void add_diagonal(const Place& at, int thread, const Shared& shared,
                                    float* bias) const {
    const int below = thread - (kTileSteps - 1);
    const int64_t distance = at.first_query - at.first_key + below;
    if (below >= kTileSteps || distance < 0 || distance >= op.longest) return;
    float sum = 0;
    for (int i = 0; i < kTileSteps; ++i) {
      if (i - below >= 0 && i - below < kTileSteps) sum += shared.slopes[i][i - below];
    }
    bias[op.longest - 1 - distance] += sum;
  }
};

inline int64_t attention_blocks(const Attention& op) {
  return ceil_div(op.output.rows, kTileSteps) * op.heads;
}

inline void queue(const Attention& op, Context& context) {
  with_type(op.qkv.type, [&]<class T>(T) {
    launch_blocks(context.stream, attention_blocks(op),
                  AttentionKernel<T, AttentionPart::kOutput>{op});
  });
}

inline void queue(const AttentionBackward& op, Context& context) {
  const int64_t blocks = attention_blocks(op.forward);
  const bool has_bias = op.bias_gradient != nullptr;
  const SumTree<float> tree(context, has_bias ? blocks : 0, op.forward.longest);
  with_type(op.qkv_gradient.type, [&]<class T>(T) {
    launch_blocks(
        context.stream, blocks,
        AttentionKernel<T, AttentionPart::kQueryGradient>{
            op.forward, op.output_gradient, op.qkv_gradient, has_bias ? tree.terms() : nullptr});
    launch_blocks(context.stream, blocks,
                  AttentionKernel<T, AttentionPart::kKeyAndValueGradients>{
                      op.forward, op.output_gradient, op.qkv_gradient});
  });
  if (has_bias) tree.then(StoreSum<float>{op.bias_gradient});
}

}  // namespace hotrow::cuda
