#pragma once

#include "backend/cuda/kernels/sum_tree.h"

// The loss, the decision to clip or skip a step, and the dense optimisers.

namespace hotrow::cuda {

template <class Op>
struct ScalarKernel {
  Op op;
  HOTROW_PORTABLE void operator()(int64_t /*item*/, int64_t /*lane*/) const { op(); }
};

template <ScalarOperation Op>
void queue(const Op& op, Context& context) {
  launch(context.stream, {1, 1}, ScalarKernel<Op>{op});
}

template <class T>
struct LossKernel {
  Loss op;
  double* losses;

  HOTROW_PORTABLE void operator()(int64_t row, int64_t /*lane*/) const {
    losses[row] = op.of_sample<T>(row);
  }
};

struct RecordLoss {
  Loss op;
  HOTROW_PORTABLE void operator()(int64_t /*index*/, double sum) const {
    op.state->batch_loss = sum / static_cast<double>(op.label_count);
  }
};

inline void queue(const Loss& op, Context& context) {
  const SumTree<double> tree(context, op.logits.rows, 1);
  with_type(op.gradient.type, [&]<class T>(T) {
    launch(context.stream, {op.logits.rows, 1}, LossKernel<T>{op, tree.terms()});
  });
  tree.then(RecordLoss{op});
}

/// Each warp leaves one sum.
struct SquaresKernel {
  struct Part {
    double sum = 0;
  };

  AddSquares op;
  int64_t threads;
  double* sums;

  HOTROW_PORTABLE Part measure(int64_t warp, int64_t lane) const {
    const int64_t thread = warp * kWarpThreads + lane;
    float sum = 0;
    add_terms(sum, int64_t{0}, ceil_div(op.true_count() - thread, threads), [&](int64_t k) {
      const float value = op.values[k * threads + thread];
      return value * value;
    });
    return {sum};
  }
  HOTROW_PORTABLE void finish(int64_t warp, int64_t lane, Part part) const {
    if (lane == 0) sums[warp] = part.sum;
  }
};

struct RecordSquares {
  StepState* state;
  HOTROW_PORTABLE void operator()(int64_t /*index*/, double sum) const { state->squares += sum; }
};

inline void queue(const AddSquares& op, Context& context) {
  const int64_t threads = std::min(round_up(op.count / 16 + 1, kBlockThreads), kBusyThreads);
  const int64_t warps = threads / kWarpThreads;
  const SumTree<double> tree(context, warps, 1);
  launch_with_lane_sum(context.stream, {warps, kWarpThreads},
                       SquaresKernel{op, threads, tree.terms()});
  tree.then(RecordSquares{op.state});
}

/// N weights with their optimiser state, in registers. Not for row-wise Adagrad.
template <int N>
class HeldWeights {
 public:
  /// The state is at moments[offset], and Adam's squares are `adam_gap` floats after its means.
  HOTROW_PORTABLE HeldWeights(OptimizerKind kind, const Floats<N>& weights, float* moments,
                              int64_t offset, int64_t adam_gap)
      : kind_(kind), weights_(weights) {
    if (kind == OptimizerKind::kSgd) return;
    first_at_ = moments + offset;
    first_ = load<N>(first_at_);
    if (kind != OptimizerKind::kAdam) return;
    second_at_ = first_at_ + adam_gap;
    second_ = load<N>(second_at_);
  }

  /// Writes the state back, and returns the weights.
  HOTROW_PORTABLE Floats<N> update(const UpdateRule& rule, const Floats<N>& gradient) {
    if (kind_ == OptimizerKind::kSgd) {
      for (int i = 0; i < N; ++i) rule.sgd(gradient[i], weights_[i]);
    } else if (kind_ == OptimizerKind::kAdam) {
      for (int i = 0; i < N; ++i) rule.adam(gradient[i], weights_[i], first_[i], second_[i]);
      store(first_, first_at_);
      store(second_, second_at_);
    } else {
      for (int i = 0; i < N; ++i) rule.adagrad(gradient[i], weights_[i], first_[i]);
      store(first_, first_at_);
    }
    return weights_;
  }

 private:
  OptimizerKind kind_;
  float* first_at_ = nullptr;
  float* second_at_ = nullptr;
  Floats<N> weights_;
  Floats<N> first_;
  Floats<N> second_;
};

template <class T>
struct DenseUpdateKernel {
  static constexpr int kN = kWidestPack<float>;
  UpdateDense op;

  HOTROW_PORTABLE void operator()(int64_t pack, int64_t /*lane*/) const {
    if (op.state->skip != 0) return;
    const int64_t at = pack * kN;
    const auto gradient = load<kN>(op.gradients + at);
    HeldWeights<kN> held(op.optimizer.kind, load<kN>(op.weights + at), op.moments, at, op.count);
    const auto weights = held.update(UpdateRule(op.optimizer, *op.state), gradient);
    store(weights, op.weights + at);
    if constexpr (!std::is_same_v<T, float>) store(weights, static_cast<T*>(op.rounded) + at);
    for (int i = 0; i < kN; ++i) {
      // Threads that race here all write the same value.
      if (!is_finite(gradient[i] * gradient[i])) op.state->note_divergence();
    }
  }
};

inline void queue(const UpdateDense& op, Context& context) {
  with_type(op.type, [&]<class T>(T) {
    launch(context.stream, {op.count / DenseUpdateKernel<T>::kN, 1}, DenseUpdateKernel<T>{op});
  });
}

}  // namespace hotrow::cuda
