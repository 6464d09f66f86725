#include "backend/memory_pool.h"

namespace hotrow {

Matrix MemoryPool::matrix(Use use, NumberType type, int64_t rows, int64_t cols) {
  Matrix matrix{nullptr, type, rows, cols, stride_for(cols)};
  matrix.data = take(use, matrix.bytes());
  return matrix;
}

void* MemoryPool::staging(int64_t bytes) {
  count_host(bytes);
  if (mode_ == kCountOnly || bytes == 0) return this;
  return buffers_.emplace_back(backend_.allocate_staging(bytes)).get();
}

void* MemoryPool::take(Use use, int64_t bytes) {
  plan_.*use += bytes;
  // Views into counted memory are made but never read; any address but null will do.
  if (mode_ == kCountOnly || bytes == 0) return this;
  return buffers_.emplace_back(backend_.allocate(bytes)).get();
}

}  // namespace hotrow
