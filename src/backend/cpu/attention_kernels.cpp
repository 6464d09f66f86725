// Fused causal attention. A thread takes one head of one sequence into its cache as fp32, and goes
// through it a few queries at a time. The backward pass computes their weights again.

#include "backend/cpu/flush_subnormals.h"
#include "backend/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/attention_kernels.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/panels-inl.h"
#include "backend/cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hotrow::cpu::HWY_NAMESPACE {

/// Queries that are taken at once.
constexpr int64_t kQueries = 16;

/// One thread's memory, and its work on one head of one sequence at a time. Rows and columns are
/// filled up with zeros to whole blocks and vectors.
class Head {
 public:
  /// With no `memory` it only counts floats().
  Head(const Attention& op, float* memory)
      : op_(op),
        width_(round_up(op.head_width(), kLanes)),
        // An odd number of cache lines, so that the rows of a column do not evict each other.
        stride_(round_up(op.longest, 2 * kQueries) + kQueries) {
    const auto take = [&](int64_t count) {
      floats_ += round_up(count, 16);
      return memory == nullptr ? nullptr : memory + floats_ - round_up(count, 16);
    };
    for (float** array :
         {&q_, &k_, &v_, &upstream_, &k_gradient_, &v_gradient_, &k_turned_, &v_turned_})
      *array = take(stride_ * width_);
    weights_ = take(kQueries * stride_);
    slopes_ = take(kQueries * stride_);
    result_ = take(kQueries * width_);
    bias_ = take(op.longest + 2 * kQueries);
    if (memory == nullptr) return;
    std::fill_n(bias_, op.longest + 2 * kQueries, 0.0F);
    if (op.bias != nullptr) std::copy_n(op.bias, op.longest, bias_);
  }

  int64_t floats() const { return floats_; }

  template <class T>
  void forward(int64_t sample, int64_t head) {
    load_inputs<T>(sample, head);
    for (int64_t first = 0; first < length_; first += kQueries) {
      const auto [rows, keys] = block_at(first);
      multiply({q_ + first * width_, width_, 1, k_turned_, stride_, weights_, stride_, width_},
               rows, round_up(keys, kLanes));
      for (int64_t i = 0; i < rows; ++i) weigh<false>(first, i, keys);
      multiply({weights_, stride_, 1, v_, width_, result_, width_, keys}, rows, width_);
      store_rows<T>(result_, first, std::min(kQueries, length_ - first), op_.output, 0);
    }
  }

  /// Adds to `bias_gradient`, which has a block of spare floats at its end, unless it is null.
  template <class T>
  void backward(const AttentionBackward& op, int64_t sample, int64_t head, float* bias_gradient) {
    load_inputs<T>(sample, head);
    load_rows<T>(op.output_gradient, 0, upstream_);
    turn(v_, v_turned_);
    for (float* sums : {k_gradient_, v_gradient_}) std::fill_n(sums, padded() * width_, 0.0F);
    for (int64_t first = 0; first < length_; first += kQueries) {
      const auto [rows, keys] = block_at(first);
      const float* q = q_ + first * width_;
      const float* upstream = upstream_ + first * width_;
      const int64_t cols = round_up(keys, kLanes);
      multiply({q, width_, 1, k_turned_, stride_, weights_, stride_, width_}, rows, cols);
      multiply({upstream, width_, 1, v_turned_, stride_, slopes_, stride_, width_}, rows, cols);
      for (int64_t i = 0; i < rows; ++i) weigh<true>(first, i, keys);
      for (int64_t i = 0; bias_gradient != nullptr && i < std::min(rows, length_ - first); ++i) {
        float* sums = bias_gradient + op_.longest - 1 - first - i;
        LaneTeam::each(cols,
                       [=, slopes = slopes_ + i * stride_](int32_t j) { sums[j] += slopes[j]; });
      }
      multiply(
          {weights_, 1, stride_, upstream, width_, v_gradient_, width_, rows, v_gradient_, width_},
          keys, width_);
      multiply({slopes_, 1, stride_, q, width_, k_gradient_, width_, rows, k_gradient_, width_},
               keys, width_);
      multiply({slopes_, stride_, 1, k_, width_, result_, width_, keys}, rows, width_);
      store_rows<T>(result_, first, std::min(kQueries, length_ - first), op.qkv_gradient, 0,
                    op_.scale);
    }
    store_rows<T>(k_gradient_, 0, length_, op.qkv_gradient, 1);
    store_rows<T>(v_gradient_, 0, length_, op.qkv_gradient, 2);
  }

 private:
  int64_t padded() const { return round_up(length_, kBlockRows); }

  /// How many queries the block from `first` has, and how many keys they can see.
  std::pair<int64_t, int64_t> block_at(int64_t first) const {
    const int64_t keys = std::min(first + kQueries, padded());
    return {keys - first, keys};
  }

  static void multiply(Panel panel, int64_t rows, int64_t cols) {
    for (int64_t left = cols / kLanes; left > 0;) {
      const int64_t vectors = vectors_in_panel(left);
      multiply_panel(panel, rows, vectors);
      left -= vectors;
      panel.b += vectors * kLanes;
      panel.c += vectors * kLanes;
      if (panel.start != nullptr) panel.start = panel.c;
    }
  }

  template <class T>
  T* in(const Matrix& matrix, int64_t part, int64_t row) const {
    return matrix.row<T>(start_ + row) + part * op_.output.cols + head_ * op_.head_width();
  }

  template <class T>
  void load_rows(const Matrix& matrix, int64_t part, float* to, float scale = 1) const {
    const int64_t cols = op_.head_width();
    const int64_t filled = cols == width_ ? length_ : 0;
    std::fill(to + filled * width_, to + padded() * width_, 0.0F);
    for (int64_t row = 0; row < length_; ++row, to += width_) {
      const T* from = in<T>(matrix, part, row);
      for_lanes(0, cols, [=](auto d, int64_t i) HWY_ATTR {
        store(hn::Mul(load(d, from + i), hn::Set(d, scale)), d, to + i);
      });
    }
  }

  template <class T>
  void store_rows(const float* from, int64_t first, int64_t rows, const Matrix& matrix,
                  int64_t part, float scale = 1) const {
    for (int64_t row = first; row < first + rows; ++row, from += width_) {
      T* to = in<T>(matrix, part, row);
      for_lanes(0, op_.head_width(), [=](auto d, int64_t i) HWY_ATTR {
        store(hn::Mul(load(d, from + i), hn::Set(d, scale)), d, to + i);
      });
    }
  }

  void turn(const float* rows, float* turned) const {
    for (int64_t col = 0; padded() % kLanes != 0 && col < width_; ++col)
      store(hn::Zero(AllLanes()), AllLanes(), turned + col * stride_ + padded() / kLanes * kLanes);
    transpose(rows, width_, padded(), width_, turned, stride_);
  }

  template <class T>
  void load_inputs(int64_t sample, int64_t head) {
    start_ = op_.jagged.offsets[sample];
    length_ = op_.jagged.length(sample);
    head_ = head;
    load_rows<T>(op_.qkv, 0, q_, op_.scale);
    load_rows<T>(op_.qkv, 1, k_);
    load_rows<T>(op_.qkv, 2, v_);
    turn(k_, k_turned_);
  }

  /// Turns a query's dot products into its weights. With `kBackward`, also turns their gradients
  /// into those by the scores.
  template <bool kBackward>
  __attribute__((flatten)) void weigh(int64_t first, int64_t i, int64_t keys) const {
    float* weights = weights_ + i * stride_;
    float* slopes = slopes_ + i * stride_;
    const int64_t cols = round_up(keys, kLanes);
    // A row beyond the sequence has a query and a gradient of zeros, and counts for nothing.
    const auto query = static_cast<int32_t>(std::min(first + i, length_ - 1));
    const float* bias = bias_ + op_.longest - 1 - query;
    if (op_.is_pointwise) {
      return LaneTeam::each(cols, [=, share = 1 / static_cast<float>(op_.longest)](int32_t j) {
        const float score = weights[j] + bias[j];
        const float gate = sigmoid(score);
        const float factor = j <= query ? gate * share : 0;
        weights[j] = score * factor;
        if constexpr (kBackward) slopes[j] *= factor * (1 + score * (1 - gate));
      });
    }
    const float top = LaneTeam::most(cols, [=](int32_t j) {
      const float score = weights[j] + bias[j];
      return weights[j] = j <= query ? score : -INFINITY;
    });
    const float scale = 1 / LaneTeam::sum(cols, [=](int32_t j) {
                          return weights[j] = quick_exp(weights[j] - top);
                        });
    LaneTeam::each(cols, [=](int32_t j) { weights[j] *= scale; });
    if constexpr (kBackward) {
      const float mean = LaneTeam::sum(cols, [=](int32_t j) { return weights[j] * slopes[j]; });
      LaneTeam::each(cols, [=](int32_t j) { slopes[j] = weights[j] * (slopes[j] - mean); });
    }
  }

  const Attention& op_;
  int64_t width_;
  int64_t stride_;
  int64_t floats_ = 0;
  int64_t start_ = 0, length_ = 0, head_ = 0;
  float *q_, *k_, *v_, *upstream_, *k_gradient_, *v_gradient_;  ///< [steps, width_]
  float *k_turned_, *v_turned_;                                 ///< [width_, stride_]
  float *weights_, *slopes_;                                    ///< [kQueries, stride_]
  float *result_, *bias_;
};

/// Sequences go to threads in at most this many pieces, each with its own sum for the bias.
constexpr int64_t kMostPieces = 64;

/// Calls visit(head's memory, sample, head, the piece's sum), and returns the sum of those sums.
template <class Visit>
const float* for_each_head(const Attention& op, const Matrix& result, Context& context,
                           const Visit& visit) {
  const int64_t tasks = op.jagged.samples * op.heads;
  const int64_t pieces = std::min(tasks, kMostPieces);
  const int64_t own_floats = Head(op, nullptr).floats();
  const int64_t sum_floats = round_up(op.longest + 2 * kQueries, 16);
  auto* sums =
      context.scratch.array<float>(kMostPieces * sum_floats + context.threads.count() * own_floats);
  context.threads.share_tasks(pieces, [&](int64_t piece, int thread) HWY_ATTR {
    [[maybe_unused]] const FlushSubnormals flush;
    Head head(op, sums + kMostPieces * sum_floats + thread * own_floats);
    float* sum = sums + piece * sum_floats;
    std::fill_n(sum, sum_floats, 0.0F);
    for (int64_t task = tasks * piece / pieces; task < tasks * (piece + 1) / pieces; ++task)
      visit(head, task / op.heads, task % op.heads, sum);
  });
  for (int64_t piece = 1; piece < pieces; ++piece)
    LaneTeam::each(op.longest, [=](int32_t i) { sums[i] += sums[piece * sum_floats + i]; });
  for (int64_t row = op.jagged.steps; row < result.rows; ++row)
    std::memset(result.shifted(row * result.stride).data, 0, result.cols * size_of(result.type));
  return sums;
}

void attend(const Attention& op, Context& context) {
  with_type(op.qkv.type, [&]<class T>(T) {
    for_each_head(op, op.output, context,
                  [](Head& memory, int64_t sample, int64_t head, float* /*sum*/)
                      HWY_ATTR { memory.forward<T>(sample, head); });
  });
}

void attend_backward(const AttentionBackward& op, Context& context) {
  const bool has_bias = op.bias_gradient != nullptr;
  with_type(op.qkv_gradient.type, [&]<class T>(T) {
    const float* sum = for_each_head(
        op.forward, op.qkv_gradient, context,
        [&](Head& memory, int64_t sample, int64_t head, float* own)
            HWY_ATTR { memory.backward<T>(op, sample, head, has_bias ? own : nullptr); });
    if (has_bias) std::copy_n(sum, op.forward.longest, op.bias_gradient);
  });
}

}  // namespace hotrow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hotrow::cpu {

HWY_EXPORT(attend);
HWY_EXPORT(attend_backward);

void run(const Attention& op, Context& context) {
  HWY_DYNAMIC_DISPATCH(attend)(op, context);
}

void run(const AttentionBackward& op, Context& context) {
  HWY_DYNAMIC_DISPATCH(attend_backward)(op, context);
}

}  // namespace hotrow::cpu
#endif
