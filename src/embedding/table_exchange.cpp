#include "embedding/table_exchange.h"

#include <numeric>

namespace hotrow {

TableExchange::TableExchange(MemoryPool& pool, const EmbeddingTables& replicated,
                             const Optimizer& optimizer, NumberType type,
                             const BatchCapacity& capacity, const Placement& placement)
    : replicated_(replicated),
      optimizer_(optimizer),
      placement_(placement),
      owned_(pool, replicated.config(), optimizer, placement.plan.owned_by(placement.rank),
             placement.spill),
      owned_capacity_{capacity.samples * placement.ranks, capacity.longest_bags},
      dim_(replicated.config().dim) {
  std::vector<std::vector<VectorSource>> by_table(placement.plan.holders.size());
  uint32_t vectors = 0;
  for (int rank = 0; rank <= placement.ranks; ++rank) {
    const auto shards =
        rank < placement.ranks ? placement.plan.owned_by(rank) : replicated.shards();
    const auto width = static_cast<uint32_t>(shards.size());
    for (uint32_t place = 0; place < width; ++place)
      by_table[shards[place].table].push_back({vectors, width, place});
    if (rank < placement.ranks) shards_by_rank_.push_back(width);
    vectors += width;
  }
  starts_ = {0};
  for (const auto& sources : by_table) {
    sources_.insert(sources_.end(), sources.begin(), sources.end());
    starts_.push_back(sources_.size());
  }

  const auto elements = [&](int64_t count) {
    return pool.array<std::byte>(&MemoryPlan::activations, count * size_of(type));
  };
  const int64_t width = std::ssize(owned_.shards()) * dim_;
  owned_vectors_ = {elements(owned_capacity_.samples * width), type, owned_capacity_.samples, width,
                    width};
  blocks_ = elements(capacity.samples * vectors * dim_);
  device_starts_ = pool.array<uint32_t>(&MemoryPlan::table_bookkeeping, std::ssize(starts_));
  device_sources_ = pool.array<VectorSource>(&MemoryPlan::table_bookkeeping, std::ssize(sources_));
  replicated_gradients_ =
      pool.array<float>(&MemoryPlan::table_bookkeeping, replicated_rows() * (dim_ + 1));
  every_slot_ = pool.array<uint32_t>(&MemoryPlan::table_bookkeeping, replicated_rows() + 1);
}

void TableExchange::initialize(Stream& stream, uint64_t seed) {
  owned_.initialize(stream, seed);
  stream.upload(device_starts_, starts_);
  stream.upload(device_sources_, sources_);
  std::vector<uint32_t> slots(replicated_rows() + 1);
  std::iota(slots.begin(), slots.end(), 0U);
  stream.upload(every_slot_, slots);
}

Matrix TableExchange::replicated_block(int64_t samples) const {
  const int64_t width = std::ssize(replicated_.shards()) * dim_;
  const int64_t before = std::reduce(shards_by_rank_.begin(), shards_by_rank_.end()) * dim_;
  return Matrix{blocks_, owned_vectors_.type, samples, width, width}.shifted(samples * before);
}

RouteVectors TableExchange::route(const Matrix& vectors, bool backward) const {
  return {vectors, blocks_, device_starts_, device_sources_, dim_, backward};
}

AllToAll TableExchange::to_samples_ranks(int64_t global_samples) const {
  const auto samples_of = [&](int rank) {
    return Slice::of(global_samples, rank, placement_.ranks).count;
  };
  const int64_t vector_bytes = dim_ * size_of(owned_vectors_.type);
  AllToAll op{.from = owned_vectors_.data, .to = blocks_};
  for (int rank = 0; rank < placement_.ranks; ++rank) {
    op.send_bytes.push_back(samples_of(rank) * shards_by_rank_[placement_.rank] * vector_bytes);
    op.receive_bytes.push_back(samples_of(placement_.rank) * shards_by_rank_[rank] * vector_bytes);
  }
  return op;
}

void TableExchange::pool(Stream& stream, const DeviceBags& replicated, const DeviceBags& owned,
                         const Matrix& vectors) {
  const int64_t global_samples = owned.index().samples;
  stream.run(PoolBags{owned.index(), owned.slots().by_id, owned_.store(),
                      owned_vectors_.top(global_samples)});
  const Ticket arrival = placement_.collectives->queue(stream, to_samples_ranks(global_samples));
  stream.run(PoolBags{replicated.index(), replicated.slots().by_id, replicated_.store(),
                      replicated_block(vectors.rows)});
  placement_.collectives->join(stream, arrival);
  stream.run(route(vectors, false));
}

TableExchange::Ticket TableExchange::return_gradients(Stream& stream, const Matrix& gradient,
                                                      int64_t global_samples) {
  stream.run(route(gradient, true));
  const AllToAll forward = to_samples_ranks(global_samples);
  return placement_.collectives->queue(
      stream, AllToAll{blocks_, forward.receive_bytes, owned_vectors_.data, forward.send_bytes});
}

TableExchange::Ticket TableExchange::sum_replicated(Stream& stream, const DeviceBags& replicated,
                                                    const StepState* state) {
  const int64_t floats = replicated_rows() * (dim_ + 1);
  if (floats == 0) return 0;
  stream.zero(replicated_gradients_, floats * size_of(NumberType::kFloat32));
  UpdateRows sum = replicated_update(state);
  sum.phase = UpdateRows::kSum;
  sum.index = replicated.index();
  sum.slots = replicated.slots().by_distinct;
  sum.pooled_gradient = replicated_block(sum.index.samples);
  stream.run(sum);
  return placement_.collectives->queue(stream, AllReduce<float>{replicated_gradients_, floats});
}

RegularizeRows TableExchange::regularize_replicated(float regularizer,
                                                    const StepState* state) const {
  const UpdateRows rows = replicated_update(state);
  return {rows.store, replicated_rows(), rows.row_gradients, rows.hits, regularizer, state};
}

AddSquares TableExchange::replicated_squares(StepState* state) const {
  return {state, replicated_gradients_, replicated_rows() * dim_};
}

UpdateRows TableExchange::replicated_update(const StepState* state) const {
  return {.phase = UpdateRows::kApply,
          .index = {.capacity = replicated_rows(),
                    .distinct_count = every_slot_ + replicated_rows(),
                    .distinct = every_slot_},
          .slots = every_slot_,
          .store = replicated_.store(),
          .row_gradients = replicated_gradients_,
          .optimizer = optimizer_,
          .state = state,
          .hits = replicated_gradients_ + replicated_rows() * dim_};
}

}  // namespace hotrow
