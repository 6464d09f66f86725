// Operations that are too small or too irregular to gain from vector instructions.

#include <algorithm>

#include "backend/cpu/kernels.h"

namespace hotrow::cpu {

void run(const PackPairs& op, Context& context) {
  with_type(op.pairs.type, [&]<class T>(T) {
    context.threads.split(op.pairs.rows, 32, [&](int64_t begin, int64_t end) {
      for (int64_t sample = begin; sample < end; ++sample) {
        T* pairs = op.pairs.row<T>(sample);
        for (int64_t i = 0; i < op.vectors; ++i) {
          const T* row = op.squares.row<T>(sample) + i * op.square_stride;
          pairs = std::copy(row + i + 1, row + op.vectors, pairs);
        }
      }
    });
  });
}

void run(const UnpackPairs& op, Context& context) {
  with_type(op.pairs.type, [&]<class T>(T zero) {
    context.threads.split(op.pairs.rows, 32, [&](int64_t begin, int64_t end) {
      const int64_t stride = op.square_stride;
      for (int64_t sample = begin; sample < end; ++sample) {
        const T* pair = op.pairs.row<T>(sample);
        T* square = op.squares.row<T>(sample);
        for (int64_t i = 0; i < op.vectors; ++i) {
          square[i * stride + i] = zero;
          for (int64_t j = i + 1; j < op.vectors; ++j) {
            square[i * stride + j] = square[j * stride + i] = *pair++;
          }
        }
      }
    });
  });
}

double partial_loss(const Loss& op) {
  const int64_t labels = op.logits.cols;
  const float scale = op.state->loss_scale / static_cast<float>(op.global_samples * labels);
  double sum = 0;
  with_type(op.gradient.type, [&]<class T>(T) {
    for (int64_t row = 0; row < op.logits.rows; ++row) {
      for (int64_t i = 0; i < labels; ++i) {
        const float logit = op.logits.row<float>(row)[i];
        const float label = op.labels[row * labels + i];
        sum += logistic_loss(logit, label);
        op.gradient.row<T>(row)[i] = from_float<T>(logistic_loss_slope(logit, label) * scale);
      }
    }
  });
  return sum / static_cast<double>(labels);
}

void run(const Loss& op, Context& /*context*/) {
  op.state->batch_loss = partial_loss(op);
}

}  // namespace hotrow::cpu
