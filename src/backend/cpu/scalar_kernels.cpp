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

void run(const ColumnStatistics& op, Context& /*context*/) {
  for (int64_t col = 0; col < op.cols; ++col) op(col);
}

void run(const RegularizeRows& op, Context& context) {
  context.threads.split(op.slots, 1024, [&](int64_t begin, int64_t end) {
    for (int64_t slot = begin; slot < end; ++slot) {
      for (int64_t col = 0; col < op.store.dim; ++col) op(slot, col);
    }
  });
}

double partial_loss(const Loss& op) {
  double sum = 0;
  with_type(op.gradient.type, [&]<class T>(T) {
    for (int64_t row = 0; row < op.logits.rows; ++row) sum += op.of_sample<T>(row);
  });
  return sum / static_cast<double>(op.logits.cols);
}

void run(const Loss& op, Context& /*context*/) {
  op.state->batch_loss = partial_loss(op);
}

}  // namespace hotrow::cpu
