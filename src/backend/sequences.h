#pragma once

#include "backend/teams.h"

// Operations on jagged sequences. A matrix of steps has the steps of all samples end to end, and
// then a few spare rows that round its size up. Those hold finite values and gradients of zero.

namespace hotrow {

struct Jagged {
  int64_t samples = 0;
  int64_t steps = 0;                  ///< Without the spare rows.
  const uint32_t* offsets = nullptr;  ///< Sample s has the steps [offsets[s], offsets[s + 1]).
  const uint32_t* owners = nullptr;   ///< The sample of each step.

  HOTROW_PORTABLE int64_t start_of(int64_t step) const { return offsets[owners[step]]; }
  HOTROW_PORTABLE int64_t length(int64_t sample) const {
    return offsets[sample + 1] - offsets[sample];
  }
};

/// Moves values between samples and their steps. `to` has the type of `from`, or for kLast is fp32.
struct MoveSteps {
  static constexpr const char* kName = "sequences";
  enum Action : int32_t {
    kSpread,  ///< Each step gets its sample's row.
    kSum,     ///< Each sample gets the sum of its steps.
    kLast,    ///< Each sample gets its last step, or zeros.
    /// Each step gets the mean of its sample's steps so far.
    kRunningMean,
    kRunningMeanBackward,
  };

  Action action = kSpread;
  Jagged jagged;
  Matrix from;
  Matrix to;
  bool accumulate = false;

  HOTROW_PORTABLE int64_t teams() const {
    return action < kRunningMean ? to.rows : jagged.samples + to.rows - jagged.steps;
  }
  NumberType type() const { return from.type; }

  template <class T, class Team>
  HOTROW_PORTABLE void run(int64_t piece, const Team& team) const {
    if (action == kSpread) {
      const T* own = piece < jagged.steps ? from.row<T>(jagged.owners[piece]) : nullptr;
      return copy_or_zero(team, own, to.row<T>(piece));
    }
    if (piece >= jagged.samples)
      return copy_or_zero<T>(team, nullptr, to.row<T>(jagged.steps + piece - jagged.samples));
    const int64_t first = jagged.offsets[piece], length = jagged.length(piece);
    if (action == kLast)
      return copy_or_zero(team, length > 0 ? from.row<T>(first + length - 1) : nullptr,
                          to.row<float>(piece));
    team.each(to.cols, [&](int32_t i) {
      float sum = 0;
      const auto set = [&](int64_t row, float value) {
        T* at = to.row<T>(row) + i;
        put(at, accumulate ? to_float(*at) + value : value);
      };
      for (int64_t k = 0; k < length; ++k) {
        const int64_t place = action == kRunningMeanBackward ? length - 1 - k : k;
        const float value = to_float(from.row<T>(first + place)[i]);
        const float share = 1 / static_cast<float>(place + 1);
        sum += action == kRunningMeanBackward ? value * share : value;
        if (action != kSum) set(first + place, action == kRunningMean ? sum * share : sum);
      }
      if (action == kSum) set(piece, sum);
    });
  }

 private:
  template <class From, class Team, class To>
  HOTROW_PORTABLE void copy_or_zero(const Team& team, const From* row, To* copy) const {
    if (row == nullptr)
      return write_row(team, copy, to.cols, accumulate, [](int32_t) { return 0.0F; });
    write_row(team, copy, to.cols, accumulate, [=](int32_t i) { return to_float(row[i]); });
  }
};

/// output = scale * input + the row of `positions` for the step's place in its sequence.
struct AddPositions {
  static constexpr const char* kName = MoveSteps::kName;
  Jagged jagged;
  Matrix input;
  float scale = 1;
  const float* positions = nullptr;  ///< [longest sequence, cols]
  Matrix output;

  HOTROW_PORTABLE int64_t teams() const { return output.rows; }
  NumberType type() const { return output.type; }

  template <class T, class Team>
  HOTROW_PORTABLE void run(int64_t row, const Team& team) const {
    const int64_t place = row < jagged.steps ? row - jagged.start_of(row) : 0;
    const T* x = input.row<T>(row);
    write_row(team, output.row<T>(row), output.cols, false,
              [x, by = scale, own = positions + place * output.cols](int32_t i) {
                return by * to_float(x[i]) + own[i];
              });
  }
};

/// Gives each of `places` rows of `sums` the sum of the steps at that place in their sequences.
struct SumPositions {
  static constexpr const char* kName = MoveSteps::kName;
  Jagged jagged;
  Matrix steps;
  float* sums = nullptr;
  int64_t places = 0;

  HOTROW_PORTABLE int64_t teams() const { return places; }
  NumberType type() const { return steps.type; }

  template <class T, class Team>
  HOTROW_PORTABLE void run(int64_t place, const Team& team) const {
    float* sum = sums + place * steps.cols;
    team.each(steps.cols, [=](int32_t i) { sum[i] = 0; });
    for (int64_t sample = 0; sample < jagged.samples; ++sample) {
      if (place >= jagged.length(sample)) continue;
      const T* step = steps.row<T>(jagged.offsets[sample] + place);
      team.each(steps.cols, [=](int32_t i) { sum[i] += to_float(step[i]); });
    }
  }
};

/// Each sample's `pooled` is the sum of its steps' `values`, weighted by a softmax of their
/// `scores`. With `pooled_gradient` it gives the gradients of those two instead.
struct PoolSteps {
  static constexpr const char* kName = MoveSteps::kName;
  Jagged jagged;
  Matrix scores;  ///< One column.
  Matrix values;
  Matrix weights;  ///< fp32, one column. The forward pass leaves the softmax here.
  Matrix pooled;
  Matrix sums;  ///< `pooled` in fp32.
  Matrix pooled_gradient;
  Matrix score_gradient;
  Matrix value_gradient;
  bool accumulate = false;  ///< To value_gradient.

  HOTROW_PORTABLE int64_t teams() const {
    return pooled_gradient.data == nullptr ? jagged.samples : values.rows;
  }
  NumberType type() const { return values.type; }

  template <class T, class Team>
  HOTROW_PORTABLE void run(int64_t piece, const Team& team) const {
    pooled_gradient.data == nullptr ? of_sample<T>(piece, team) : of_step<T>(piece, team);
  }

 private:
  template <class T, class Team>
  HOTROW_PORTABLE void of_sample(int64_t sample, const Team& team) const {
    const int64_t first = jagged.offsets[sample], length = jagged.length(sample);
    const auto score = [own = scores, first](int32_t k) {
      return to_float(*own.row<T>(first + k));
    };
    const float top = team.most(length, score);
    const float total = team.sum(length, [=](int32_t k) { return quick_exp(score(k) - top); });
    team.each(length, [=, own = weights](int32_t k) {
      *own.row<float>(first + k) = quick_exp(score(k) - top) / total;
    });
    float* sum = sums.row<float>(sample);
    team.each(values.cols, [=](int32_t i) { sum[i] = 0; });
    for (int64_t step = first; step < first + length; ++step) {
      const float weight = *weights.row<float>(step);
      const T* value = values.row<T>(step);
      team.each(values.cols, [=](int32_t i) { sum[i] += weight * to_float(value[i]); });
    }
    write_row(team, pooled.row<T>(sample), values.cols, false, [=](int32_t i) { return sum[i]; });
  }

  template <class T, class Team>
  HOTROW_PORTABLE void of_step(int64_t step, const Team& team) const {
    const bool is_spare = step >= jagged.steps;
    const int64_t sample = is_spare ? 0 : jagged.owners[step];
    const float weight = is_spare ? 0 : *weights.row<float>(step);
    const T* upstream = pooled_gradient.row<T>(sample);
    const T* value = values.row<T>(step);
    const float* mean = sums.row<float>(sample);
    const float gain = team.sum(values.cols, [=](int32_t i) {
      return to_float(upstream[i]) * (to_float(value[i]) - mean[i]);
    });
    team.once([&] { put(score_gradient.row<T>(step), weight * gain); });
    write_row(team, value_gradient.row<T>(step), values.cols, accumulate,
              [=](int32_t i) { return weight * to_float(upstream[i]); });
  }
};

/// Causal attention within each sequence. With s(i, j) = scale * q_i . k_j + bias[longest - 1 + j -
/// i] for j <= i, step i gets the sum of the v_j, weighted by a softmax of s(i, j) over j, or with
/// `is_pointwise` by silu(s(i, j)) / longest. No back end keeps more of s than a few rows.
struct Attention {
  static constexpr const char* kName = "attention, forward";
  static constexpr int64_t kWidestHead = 128;

  Jagged jagged;
  Matrix qkv;  ///< All heads' queries, then their keys, then their values.
  Matrix output;
  int64_t heads = 1;
  int64_t longest = 0;
  bool is_pointwise = false;
  float scale = 1;
  const float* bias = nullptr;  ///< [longest], or null.
  Matrix totals;      ///< fp32 [steps, heads]: where a GPU keeps the logarithm of a softmax's sum.
  int64_t pairs = 0;  ///< Of (i, j), over all sequences.

  HOTROW_PORTABLE int64_t head_width() const { return output.cols / heads; }
  double flops() const { return 4.0 * static_cast<double>(pairs * output.cols); }
};

struct AttentionBackward {
  static constexpr const char* kName = "attention, backward";
  Attention forward;
  Matrix output_gradient;
  Matrix qkv_gradient;
  float* bias_gradient = nullptr;

  double flops() const { return 2 * forward.flops(); }
};

}  // namespace hotrow
