#pragma once

#include "backend/memory_pool.h"
#include "embedding/table_group.h"

namespace hotrow {

/// Where the parts of one group's stack lie in a batch, and what their operations need to know.
class DeviceStack {
 public:
  struct Part {
    int64_t first_row = 0;
    int64_t rows = 0;
    // Only of steps.
    Jagged jagged;
    RankShare share;
    int64_t pairs = 0;  ///< As in Attention.
  };

  /// A group with no stack has no rows.
  DeviceStack(MemoryPool& pool, const TableGroup& group, const BatchCapacity& capacity);

  /// The last load must have finished.
  void load(Stream& stream, const Batch& batch);

  int64_t rows() const { return parts_.back().first_row + parts_.back().rows; }
  const Part& part(int number) const { return parts_[number]; }
  /// Of a batch that trains a next-item model: the fields that come from the batch.
  const CandidateSoftmax& softmax() const { return softmax_; }

 private:
  /// Appends where each step's item, or its next one, is among the candidates.
  void add_columns(const Batch& batch, const StackPart& part);

  const TableGroup& group_;
  std::vector<Part> parts_;
  std::vector<uint32_t> words_;
  StagedArray<uint32_t> staged_words_;
  StagedArray<float> staged_corrections_;
  CandidateSoftmax softmax_;
};

}  // namespace hotrow
