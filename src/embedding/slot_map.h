#pragma once

#include <cstdint>

#include "backend/batch_index.h"

namespace hotrow {

/// Where a batch's rows are in the RowStore.
struct BatchSlots {
  const uint32_t* by_id = nullptr;        ///< One for each of BatchIndex::keys.
  const uint32_t* by_distinct = nullptr;  ///< One for each of BatchIndex::distinct.
};

/// Maps rows to slots. With all rows resident it is the identity, and costs nothing.
class SlotMap {
 public:
  explicit SlotMap(int64_t keys) : keys_(keys) {}

  int64_t slots() const { return keys_; }
  int64_t slot_of(int64_t key) const { return key; }
  /// Called a batch ahead, once the batch's index is queued.
  BatchSlots assign(const BatchIndex& index) const { return {index.keys, index.distinct}; }

 private:
  int64_t keys_;
};

}  // namespace hotrow
