#pragma once

#include <cstdint>

#include "backend/batch_index.h"

namespace hotrow {

/// Where a batch's rows are in the RowStore.
struct BatchSlots {
  const uint32_t* by_id = nullptr;        ///< One for each of BatchIndex::keys.
  const uint32_t* by_distinct = nullptr;  ///< One for each of BatchIndex::distinct.
};

/// How many rows some tables have, and how many of them the device holds. If it holds all, a row's
/// slot is its key. If not, a RowCache knows.
class SlotMap {
 public:
  explicit SlotMap(int64_t keys, int64_t cache_slots = 0)
      : keys_(keys), slots_(cache_slots > 0 ? cache_slots : keys) {}

  int64_t keys() const { return keys_; }
  int64_t slots() const { return slots_; }
  /// For tables without a cache.
  BatchSlots assign(const BatchIndex& index) const { return {index.keys, index.distinct}; }

 private:
  int64_t keys_;
  int64_t slots_;
};

}  // namespace hotrow
