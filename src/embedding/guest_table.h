#pragma once

#include <string>

#include "backend/scratch.h"
#include "embedding/tables.h"

// A table inside another framework's model, which owns every batch's memory and moves rows between
// ranks. Unlike a run's tables it learns of ids only when they are looked up, and keeps no
// gradient.

namespace hotrow {

/// An id outside its table, or offsets out of order.
class BadLookup : public DataError {
 public:
  using DataError::DataError;
};

struct GuestTableConfig {
  std::string name;
  int64_t rows = 0;
  int64_t dim = 0;
  OptimizerKind optimizer = OptimizerKind::kSgd;
  float initial_bound = 1;
  uint64_t seed = 0;
  int rank = 0;
  int ranks = 1;

  RowOwners owners() const { return {rows, static_cast<uint32_t>(ranks)}; }
  int64_t held_rows() const { return owners().share_of(rank).local_rows(rows); }
  int64_t row_bytes() const;
  /// Throws an OptionError for what is past a limit.
  void check() const;
};

/// How many rows of each table stay on the device. Batches use about as many rows of one large
/// table as of another, so those that do not fit whole get equal parts of `budget`.
std::vector<int64_t> share_budget(const std::vector<GuestTableConfig>& tables, int64_t budget);

/// One lookup's bags, in the caller's device memory.
class GuestBags {
 public:
  /// Of that memory. It starts with the distinct keys, once they are sorted.
  static int64_t words(int64_t ids, int64_t bags) { return 6 * ids + bags + 3; }

  int64_t count() const { return index_.samples; }
  /// Returns the number of distinct keys. The first call waits for the stream.
  int64_t sort(Stream& stream);

 private:
  friend class GuestTable;

  BatchIndex index_;
  uint32_t* places_ = nullptr;  ///< Of each id among the distinct keys.
  int64_t key_count_ = 0;
  int64_t distinct_ = -1;
};

struct RowStep {
  double rate = 0;
  double gradient_scale = 1;
  double epsilon = 0;
  double beta1 = 0;
  double beta2 = 0;
  int64_t number = 1;  ///< Of the table's updates, this one included.
};

class GuestTable {
 public:
  /// What the ids of a lookup are. Keys are taken as they are; so are the numbers of held rows.
  enum class Ids { kTableRows, kKeys };

  GuestTable(Backend& backend, Stream& stream, GuestTableConfig config, const SpillPlan& spill);

  int64_t width_of(RowPart part) const { return tables_.width_of(part); }

  /// Throws a BadLookup, and so waits for the stream.
  GuestBags take(Stream& stream, const GivenBags& given, Ids ids, Pooling pooling, uint32_t* words);
  /// Its keys must be the numbers of held rows, as all are on one rank.
  void pool(Stream& stream, GuestBags& bags, const Matrix& pooled);
  /// From `rows`, which has one for each distinct key.
  void pool_rows(Stream& stream, GuestBags& bags, const float* rows, const Matrix& pooled) const;
  /// Gives each distinct key the sum of its bags' gradients.
  void sum_gradients(Stream& stream, GuestBags& bags, const Matrix& gradient, float* sums) const;
  /// `keys` are distinct held rows, ascending.
  void update(Stream& stream, const uint32_t* keys, int64_t count, const float* gradients,
              const RowStep& step);

  /// Whole rows of the table, from `first` on, in host memory. Those of other ranks read as zeros.
  void read(Stream& stream, RowPart part, int64_t first, std::span<float> values) const;
  void write(Stream& stream, RowPart part, int64_t first, std::span<const float> values);

 private:
  /// Some keys, each as a bag of its own, with their rows on the device.
  struct Chunk {
    int64_t first;
    BatchIndex index;
    const uint32_t* slots;
  };

  void for_chunks(Stream& stream, const uint32_t* keys, int64_t count,
                  absl::FunctionRef<void(const Chunk&)> use);
  std::vector<int64_t> rows_from(int64_t first, size_t values, RowPart part) const;

  GuestTableConfig config_;
  MemoryPool pool_;
  EmbeddingTables tables_;
  int64_t chunk_rows_;
  uint32_t* counting_;    ///< 0 to chunk_rows_.
  TableLayout* layouts_;  ///< By Pooling.
  TakeBags::Faults* faults_;
  StepState* state_;
  uint32_t* chunk_slots_ = nullptr;
  RowCache::Claim* claim_ = nullptr;
  Scratch fetched_;
};

}  // namespace hotrow
