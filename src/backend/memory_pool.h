#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "backend/scratch.h"
#include "base/error.h"

namespace hotrow {

/// Bytes of device memory, by what they are for.
struct MemoryPlan {
  int64_t table_rows = 0;
  int64_t table_moments = 0;
  int64_t table_bookkeeping = 0;  ///< Marks on touched rows, and stored multi-hot bags.
  int64_t dense_weights = 0;
  int64_t dense_moments = 0;
  int64_t gradients = 0;  ///< Of weights; also the weights' rounded copy.
  int64_t activations = 0;
  int64_t batches = 0;
  /// Beside the device's memory: buffers to upload from, and the most that a cache's records of its
  /// rows can take.
  int64_t host = 0;

  int64_t tables() const { return table_rows + table_moments + table_bookkeeping; }
  int64_t dense() const { return dense_weights + dense_moments + gradients; }
  int64_t total() const { return tables() + dense() + activations + batches; }
};

/// Owns a run's device memory, and keeps the account of it.
///
/// Constructors take their memory from a pool and leave it untouched. Building a model on a pool
/// that only counts therefore gives its exact size before anything is allocated.
class MemoryPool {
 public:
  enum Mode { kAllocate, kCountOnly };
  using Use = int64_t MemoryPlan::*;

  MemoryPool(Backend& backend, Mode mode) : backend_(backend), mode_(mode) {}

  /// Uninitialised, like everything from a pool.
  template <class T>
  T* array(Use use, int64_t count) {
    return static_cast<T*>(take(use, count * static_cast<int64_t>(sizeof(T))));
  }
  Matrix matrix(Use use, NumberType type, int64_t rows, int64_t cols);
  /// For what is planned to take `bytes`, and may take more.
  Scratch scratch(Use use, int64_t bytes) { return Scratch(backend_, take(use, bytes), bytes); }
  /// Counts some of what was taken for one use as another.
  void recount(Use from, Use to, int64_t bytes) {
    plan_.*from -= bytes;
    plan_.*to += bytes;
  }
  /// The stride that a matrix of this width gets.
  int64_t stride_for(int64_t cols) const { return round_up(cols, backend_.stride_multiple()); }

  /// Host memory to upload from, which kernels can also read and write.
  void* staging(int64_t bytes);
  /// For host memory that the caller takes by itself.
  void count_host(int64_t bytes) { plan_.host += bytes; }
  Backend& backend() const { return backend_; }

  const MemoryPlan& plan() const { return plan_; }

 private:
  void* take(Use use, int64_t bytes);

  Backend& backend_;
  Mode mode_;
  MemoryPlan plan_;
  std::vector<Buffer> buffers_;
};

/// Staging memory for `count` values, which is replaced by more when it has to hold more.
template <class T>
class GrowingStaging {
 public:
  GrowingStaging(MemoryPool& pool, int64_t count)
      : backend_(pool.backend()),
        count_(count),
        values_(static_cast<T*>(pool.staging(count * sizeof(T)))) {}

  /// The values are lost if it grows.
  T* array(int64_t count) {
    if (count <= count_) return values_;
    // Freeing pinned memory would wait for all of a GPU's work, so the smaller buffers stay.
    const int64_t more = std::max(count, 2 * count_);
    values_ =
        static_cast<T*>(grown_.emplace_back(backend_.allocate_staging(more * sizeof(T))).get());
    count_ = more;
    return values_;
  }

 private:
  Backend& backend_;
  int64_t count_;
  T* values_;
  std::vector<Buffer> grown_;
};

/// Device memory that is filled anew for each batch, through staging memory. It never moves.
template <class T>
class StagedArray {
 public:
  StagedArray(MemoryPool& pool, int64_t capacity)
      : capacity_(capacity),
        host_(static_cast<T*>(pool.staging(capacity * sizeof(T)))),
        device_(pool.array<T>(&MemoryPlan::batches, capacity)) {}

  /// Converts `values` to T and queues their copy. The last upload must have finished.
  template <class Source>
  T* upload(Stream& stream, const std::vector<Source>& values) {
    if (std::ssize(values) > capacity_) {
      throw Error("A batch has {} values where {} were planned. This is a bug in hotrow.",
                  values.size(), capacity_);
    }
    std::ranges::copy(values, host_);
    stream.upload_bytes(device_, host_, values.size() * sizeof(T));
    return device_;
  }

 private:
  int64_t capacity_;
  T* host_;
  T* device_;
};

}  // namespace hotrow
