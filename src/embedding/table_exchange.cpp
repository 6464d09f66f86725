#include "embedding/table_exchange.h"

#include <algorithm>
#include <numeric>

namespace hotrow {

int64_t TableExchange::gradient_floats(const EmbeddingTables& replicated) {
  return replicated.slot_map().slots() * (replicated.config().dim + 1);
}

TableExchange::TableExchange(MemoryPool& pool, const EmbeddingTables& replicated,
                             const Optimizer& optimizer, NumberType type,
                             const BatchCapacity& capacity, const Placement& placement,
                             const GroupPlacement& rows, float* gradients)
    : replicated_(replicated),
      optimizer_(optimizer),
      type_(type),
      capacity_(capacity),
      placement_(placement),
      owned_(pool, replicated.config(), optimizer, rows.plan.owned_by(placement_.rank), rows.spill),
      id_routes_(pool, replicated.config(), capacity_, placement_, rows.plan),
      dim_(replicated.config().dim),
      replicated_gradients_(gradients),
      every_slot_(pool.array<uint32_t>(&MemoryPlan::table_bookkeeping, replicated_rows() + 1)) {
  const std::vector<VectorLeg> ways = vector_legs(rows.plan, placement_.rank);
  if (ways.size() > 1) add_leg(pool, ways.front(), ways.back().tables_sent, {});
  std::vector<int64_t> all(replicated.config().lookups.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<int64_t> local(replicated.shards().size());
  std::ranges::transform(replicated.shards(), local.begin(), &Shard::lookup);
  add_leg(pool, ways.back(), all, local);
}

void TableExchange::add_leg(MemoryPool& pool, const VectorLeg& way,
                            const std::vector<int64_t>& tables,
                            const std::vector<int64_t>& local_tables) {
  Leg& leg = legs_.emplace_back(Leg{way});
  std::vector<std::vector<VectorSource>> by_table(replicated_.config().lookups.size());
  uint32_t vectors = 0;
  const auto add_block = [&](const std::vector<int64_t>& block) {
    const auto width = static_cast<uint32_t>(block.size());
    for (uint32_t place = 0; place < width; ++place)
      by_table[block[place]].push_back({vectors, width, place});
    vectors += width;
  };
  std::ranges::for_each(way.tables_from, add_block);
  leg.arriving_vectors = vectors;
  add_block(local_tables);
  leg.starts = {0};
  for (const int64_t table : tables) {
    leg.sources.insert(leg.sources.end(), by_table[table].begin(), by_table[table].end());
    leg.starts.push_back(leg.sources.size());
  }

  const auto room_for = [&](size_t ranks, size_t vectors_per_sample) {
    return pool.array<std::byte>(
        &MemoryPlan::activations,
        ranks * capacity_.samples * vectors_per_sample * dim_ * size_of(type_));
  };
  leg.sent = room_for(way.departures.size(), way.tables_sent.size());
  leg.blocks = room_for(way.arrivals.size(), vectors);
  leg.device_starts = pool.array<uint32_t>(&MemoryPlan::activations, std::ssize(leg.starts));
  leg.device_sources = pool.array<VectorSource>(&MemoryPlan::activations, std::ssize(leg.sources));
}

void TableExchange::initialize(Stream& stream, uint64_t seed) {
  owned_.initialize(stream, seed);
  id_routes_.initialize(stream);
  for (const Leg& leg : legs_) {
    stream.upload(leg.device_starts, leg.starts);
    stream.upload(leg.device_sources, leg.sources);
  }
  std::vector<uint32_t> slots(replicated_rows() + 1);
  std::iota(slots.begin(), slots.end(), 0U);
  stream.upload(every_slot_, slots);
}

int64_t TableExchange::samples_of(int rank, int64_t global_samples) const {
  return Slice::of(global_samples, rank, placement_.ranks).count;
}

Matrix TableExchange::sent_on(size_t leg, int64_t global_samples) const {
  const int64_t width = std::ssize(legs_[leg].tables_sent) * dim_;
  Matrix vectors{legs_[leg].sent, type_, 0, width, width};
  for (const VectorLeg::Departure& departure : legs_[leg].departures)
    vectors.rows += samples_of(departure.samples_rank, global_samples);
  return vectors;
}

AllToAll TableExchange::transfer(size_t leg, int64_t global_samples, bool backward) const {
  const Leg& way = legs_[leg];
  const int64_t vector_bytes = dim_ * size_of(type_);
  std::vector<int64_t> departing(placement_.ranks);
  for (const auto& [samples_rank, to] : way.departures) {
    departing[to] +=
        samples_of(samples_rank, global_samples) * std::ssize(way.tables_sent) * vector_bytes;
  }
  int64_t samples = 0;
  for (const int rank : way.arrivals) samples += samples_of(rank, global_samples);
  std::vector<int64_t> arriving(placement_.ranks);
  for (int rank = 0; rank < placement_.ranks; ++rank)
    arriving[rank] = samples * std::ssize(way.tables_from[rank]) * vector_bytes;
  if (backward) return {way.blocks, std::move(arriving), way.sent, std::move(departing)};
  return {way.sent, std::move(departing), way.blocks, std::move(arriving)};
}

RouteVectors TableExchange::route(size_t leg, const Matrix& vectors, bool backward) const {
  const Leg& way = legs_[leg];
  return {vectors, way.blocks, way.device_starts, way.device_sources, dim_, backward};
}

RouteVectors TableExchange::route_own(const RankBags& bags, const Matrix& vectors,
                                      bool backward) const {
  RouteVectors op = route(legs_.size() - 1, vectors, backward);
  op.bags = id_routes_.bags_to_average();
  op.bags.samples = vectors.rows;
  op.bags.input_offsets = bags.offsets;
  return op;
}

Matrix TableExchange::replicated_block(int64_t samples) const {
  const int64_t width = std::ssize(replicated_.shards()) * dim_;
  const Leg& last = legs_.back();
  return Matrix{last.blocks, type_, samples, width, width}.shifted(samples * last.arriving_vectors *
                                                                   dim_);
}

void TableExchange::start_pooling(Stream& stream, const RankBags& bags) {
  Collectives& collectives = *placement_.collectives;
  const int64_t samples = bags.global_samples();
  stream.run(
      PoolBags{bags.owned.index(), bags.owned.slots().by_id, owned_.store(), sent_on(0, samples)});
  under_way_ = collectives.queue(stream, transfer(0, samples, false));
  const BatchIndex& own = bags.replicated.index();
  stream.run(PoolBags{own, bags.replicated.slots().by_id, replicated_.store(),
                      replicated_block(own.samples)});
  if (legs_.size() == 1) return;
  collectives.join(stream, under_way_);
  stream.run(route(0, sent_on(1, samples), false));
  under_way_ = collectives.queue(stream, transfer(1, samples, false));
}

void TableExchange::finish_pooling(Stream& stream, const RankBags& bags, const Matrix& vectors) {
  placement_.collectives->join(stream, under_way_);
  stream.run(route_own(bags, vectors, false));
}

void TableExchange::start_return(Stream& stream, const RankBags& bags, const Matrix& gradient,
                                 const StepState* state) {
  stream.run(route_own(bags, gradient, true));
  under_way_ = placement_.collectives->queue(
      stream, transfer(legs_.size() - 1, bags.global_samples(), true));
  if (replicated_rows() == 0) return;
  stream.zero(replicated_gradients_, gradient_floats(replicated_) * size_of(NumberType::kFloat32));
  UpdateRows sum = replicated_update(state);
  sum.phase = UpdateRows::kSum;
  sum.index = bags.replicated.index();
  sum.slots = bags.replicated.slots().by_distinct;
  sum.pooled_gradient = replicated_block(sum.index.samples);
  stream.run(sum);
}

TableExchange::Ticket TableExchange::finish_return(Stream& stream, int64_t global_samples) {
  if (legs_.size() == 1) return under_way_;
  placement_.collectives->join(stream, under_way_);
  stream.run(route(0, sent_on(1, global_samples), true));
  return placement_.collectives->queue(stream, transfer(0, global_samples, true));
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
