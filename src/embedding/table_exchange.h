#pragma once

#include "embedding/device_bags.h"
#include "embedding/placement.h"

namespace hotrow {

/// The tables of a model that ranks share: the rows that this rank owns, the exchange of pooled
/// vectors and of their gradients, and the sum of the replicated tables' gradients.
///
/// An owner pools the whole global batch into [samples, its shards x dim], so each rank's samples
/// are one block to send. Blocks arrive end to end, with the replicated tables' last, and one
/// operation adds them into the interaction's input.
class TableExchange {
 public:
  using Ticket = Collectives::Ticket;

  /// `capacity` is of one rank's slice.
  TableExchange(MemoryPool& pool, const EmbeddingTables& replicated, const Optimizer& optimizer,
                NumberType type, const BatchCapacity& capacity, const Placement& placement);

  void initialize(Stream& stream, uint64_t seed);

  EmbeddingTables& owned() { return owned_; }
  const EmbeddingTables& owned() const { return owned_; }
  const BatchCapacity& owned_capacity() const { return owned_capacity_; }

  /// Fills `vectors`, [this rank's samples, tables x dim].
  void pool(Stream& stream, const DeviceBags& replicated, const DeviceBags& owned,
            const Matrix& vectors);

  /// Starts the gradient of `vectors` on its way to the owners.
  Ticket return_gradients(Stream& stream, const Matrix& gradient, int64_t global_samples);
  /// Where it is once that has been joined.
  Matrix owned_gradient(int64_t global_samples) const { return owned_vectors_.top(global_samples); }

  /// After return_gradients(): starts summing the replicated tables' gradients over ranks.
  Ticket sum_replicated(Stream& stream, const DeviceBags& replicated, const StepState* state);
  /// These need that to have been joined.
  RegularizeRows regularize_replicated(float regularizer, const StepState* state) const;
  AddSquares replicated_squares(StepState* state) const;
  UpdateRows replicated_update(const StepState* state) const;

 private:
  Matrix replicated_block(int64_t samples) const;
  RouteVectors route(const Matrix& vectors, bool backward) const;
  AllToAll to_samples_ranks(int64_t global_samples) const;
  int64_t replicated_rows() const { return replicated_.slot_map().slots(); }

  const EmbeddingTables& replicated_;
  Optimizer optimizer_;
  Placement placement_;
  EmbeddingTables owned_;
  BatchCapacity owned_capacity_;
  int64_t dim_;
  std::vector<int64_t> shards_by_rank_;
  std::vector<uint32_t> starts_;
  std::vector<VectorSource> sources_;
  uint32_t* device_starts_;
  VectorSource* device_sources_;
  Matrix owned_vectors_;  ///< And later their gradients.
  void* blocks_;
  float* replicated_gradients_;  ///< [rows, dim], then each row's hits.
  uint32_t* every_slot_;         ///< 0, 1, ..., and last their count.
};

}  // namespace hotrow
