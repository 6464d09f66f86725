#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "prepare/column_files.h"
#include "prepare/observer.h"
#include "prepare/permutation.h"

// Rows in their final order, a window of memory at a time. The permutation alone fixes each row's
// place, so the size of a window changes only how the rows get there.

namespace hotrow {

/// Reads the rows at the places from `first` on. If they are shuffled, that takes a sweep over all.
void load_rows(const ColumnFiles& columns, const Permutation& order, int64_t first,
               std::span<RawRecord> window, int threads);

/// Rows that do not fit the memory, dealt into a file for each range of places.
class Buckets {
 public:
  /// Throws an Error if `memory_bytes` cannot buffer so many buckets.
  static Buckets deal(const ColumnFiles& columns, const Permutation& order, int64_t rows,
                      int64_t bucket_rows, int64_t memory_bytes, int threads, const Step& step,
                      StageProgress& progress);
  /// Those of an earlier run, if they still have every row from `first` on.
  static std::optional<Buckets> find(const Step& step, int64_t rows, int64_t first);

  /// Where the bucket that has this place ends.
  int64_t end_of(int64_t place) const;
  /// `window` must lie within one bucket.
  void load(int64_t first, std::span<RawRecord> window, int threads) const;
  /// Frees the buckets that end by `place`.
  void drop_before(int64_t place);

 private:
  Buckets(Step step, int64_t rows, int64_t bucket_rows)
      : step_(std::move(step)), rows_(rows), bucket_rows_(bucket_rows) {}

  Path file(int64_t bucket) const { return step_.file(std::to_string(bucket)); }

  Step step_;
  int64_t rows_;
  int64_t bucket_rows_;
  int64_t dropped_ = 0;
};

/// A dealt row keeps its place in its bucket in the spare bits of its label.
constexpr int64_t kMostBucketRows = 1 << 28;

}  // namespace hotrow
