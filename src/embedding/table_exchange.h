#pragma once

#include "embedding/id_exchange.h"
#include "embedding/vector_legs.h"

namespace hotrow {

/// One batch's bags on a rank of a shared model.
struct RankBags {
  const DeviceBags& replicated;  ///< Its own samples, in the replicated tables.
  const DeviceBags& owned;       ///< The whole global batch, in the tables that it holds rows of.
  /// Of its own samples in all tables, if IdRoutes::bags_to_average() has any.
  const uint32_t* offsets = nullptr;

  int64_t global_samples() const { return owned.index().samples; }
};

/// The tables of a model that ranks share: the rows that this rank owns, the exchange of pooled
/// vectors and of their gradients, and the gradients of the replicated tables.
///
/// An owner pools the whole global batch into [samples, its shards x dim], so what it sends to each
/// rank is one block. Blocks arrive end to end, and one operation adds them up: on a relay into the
/// matrix that it sends on, and at the end into the interaction's input, with the replicated
/// tables' vectors as the last block. Gradients take the same way back, in the same memory.
class TableExchange {
 public:
  using Ticket = Collectives::Ticket;

  /// The floats that a step sums over ranks for the replicated tables.
  static int64_t gradient_floats(const EmbeddingTables& replicated);

  /// `capacity` is of one rank's slice. `gradients` has gradient_floats(), for the caller to sum.
  /// The placements must outlive it.
  TableExchange(MemoryPool& pool, const EmbeddingTables& replicated, const Optimizer& optimizer,
                NumberType type, const BatchCapacity& capacity, const Placement& placement,
                const GroupPlacement& rows, float* gradients);
  TableExchange(const TableExchange&) = delete;

  void initialize(Stream& stream, uint64_t seed);

  EmbeddingTables& owned() { return owned_; }
  const EmbeddingTables& owned() const { return owned_; }
  BatchCapacity owned_capacity() const { return capacity_.over_ranks(placement_.ranks); }
  const IdRoutes& id_routes() const { return id_routes_; }

  /// Pools the bags, and starts the vectors on their last leg.
  void start_pooling(Stream& stream, const RankBags& bags);
  /// Fills `vectors`, [this rank's samples, tables x dim].
  void finish_pooling(Stream& stream, const RankBags& bags, const Matrix& vectors);

  /// Starts the gradient of `vectors` on its way back, and sums the replicated tables' gradients
  /// over this rank's samples.
  void start_return(Stream& stream, const RankBags& bags, const Matrix& gradient,
                    const StepState* state);
  /// Starts it on its last leg. Joining the ticket completes owned_gradient().
  Ticket finish_return(Stream& stream, int64_t global_samples);
  Matrix owned_gradient(int64_t global_samples) const { return sent_on(0, global_samples); }

  /// These need the replicated tables' gradients to have been summed over ranks.
  RegularizeRows regularize_replicated(float regularizer, const StepState* state) const;
  AddSquares replicated_squares(StepState* state) const;
  UpdateRows replicated_update(const StepState* state) const;

 private:
  struct Leg : VectorLeg {
    void* sent = nullptr;
    void* blocks = nullptr;
    int64_t arriving_vectors = 0;  ///< For each sample.
    /// As in RouteVectors.
    std::vector<uint32_t> starts;
    std::vector<VectorSource> sources;
    uint32_t* device_starts = nullptr;
    VectorSource* device_sources = nullptr;
  };

  /// `tables` are those that its blocks are summed to.
  void add_leg(MemoryPool& pool, const VectorLeg& way, const std::vector<int64_t>& tables,
               const std::vector<int64_t>& local_tables);
  int64_t samples_of(int rank, int64_t global_samples) const;
  Matrix sent_on(size_t leg, int64_t global_samples) const;
  AllToAll transfer(size_t leg, int64_t global_samples, bool backward) const;
  RouteVectors route(size_t leg, const Matrix& vectors, bool backward) const;
  RouteVectors route_own(const RankBags& bags, const Matrix& vectors, bool backward) const;
  Matrix replicated_block(int64_t samples) const;
  int64_t replicated_rows() const { return replicated_.slot_map().slots(); }

  const EmbeddingTables& replicated_;
  Optimizer optimizer_;
  NumberType type_;
  BatchCapacity capacity_;
  const Placement& placement_;
  EmbeddingTables owned_;
  IdRoutes id_routes_;
  int64_t dim_;
  std::vector<Leg> legs_;
  Ticket under_way_ = 0;
  float* replicated_gradients_;  ///< [rows, dim], then each row's hits.
  uint32_t* every_slot_;         ///< 0, 1, ..., and last their count.
};

}  // namespace hotrow
