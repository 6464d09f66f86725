// Operations that are too small or too irregular to gain from vector instructions.

#include <algorithm>
#include <cstring>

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

void run(const MoveRows& op, Context& context) {
  const auto move = [&](void* array, int64_t slot, int64_t bytes, std::byte* record) {
    if (bytes == 0) return;
    std::byte* row = static_cast<std::byte*>(array) + slot * bytes;
    if (record == nullptr) {
      std::memset(row, 0, bytes);
    } else {
      std::memcpy(op.to_records ? record : row, op.to_records ? row : record, bytes);
    }
  };
  const int64_t weight_bytes = op.store.row_bytes();
  context.threads.split(op.count, 256, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const auto [record, slot] = op.rows[i];
      move(op.store.data(), slot, weight_bytes, record);
      move(op.store.moments, slot, op.state_bytes(), record ? record + weight_bytes : nullptr);
      if (!op.to_records) op.store.touched[slot] = op.mark;
    }
  });
}

void run(const MapSlots& op, Context& context) {
  constexpr int kTogether = 8;
  context.threads.split(op.ids(), 4096, [&](int64_t begin, int64_t end) {
    for (; begin + kTogether <= end; begin += kTogether) op.map<kTogether>(begin);
    for (; begin < end; ++begin) op.map<1>(begin);
  });
}

namespace {}  // namespace

double partial_loss(const Loss& op) {
  double sum = 0;
  with_type(op.gradient.type, [&]<class T>(T) {
    for (int64_t row = 0; row < op.logits.rows; ++row) sum += op.of_sample<T>(row);
  });
  return sum / static_cast<double>(op.label_count);
}

void run(const Loss& op, Context& /*context*/) {
  op.state->batch_loss = partial_loss(op);
}

}  // namespace hotrow::cpu
