#include "embedding/group_tables.h"

namespace hotrow {

GroupTables::GroupTables(MemoryPool& pool, const TableGroup& group, const Optimizer& optimizer,
                         const Placement& placement, size_t number)
    : optimizer_(optimizer),
      placement_(placement),
      number_(number),
      local_(pool, group, optimizer,
             placement.is_shared ? placement.of(number).plan.replicated() : whole_tables(group),
             placement.is_shared ? SpillPlan{} : placement.of(number).spill,
             placement.of(number).source) {}

int64_t GroupTables::summed_floats() const {
  return placement_.is_shared ? TableExchange::gradient_floats(local_) : 0;
}

void GroupTables::prepare_steps(MemoryPool& pool, NumberType type, const BatchCapacity& capacity,
                                float* summed, bool needs_norm) {
  const BatchCapacity lookups = group().capacity_for(capacity);
  if (placement_.is_shared) {
    exchange_ = std::make_unique<TableExchange>(pool, local_, optimizer_, type, lookups, placement_,
                                                placement_.of(number_), summed);
  }
  if (!needs_norm) return;
  const int64_t rows =
      std::min(planned_ids(group(), lookups.over_ranks(placement_.ranks), own().shards()),
               own().slot_map().slots());
  row_gradients_.emplace(
      pool.scratch(&MemoryPlan::gradients, rows * group().dim * size_of(NumberType::kFloat32)));
}

void GroupTables::initialize(Stream& stream, uint64_t seed) {
  local_.initialize(stream, seed);
  if (exchange_) exchange_->initialize(stream, seed);
}

EmbeddingTables& GroupTables::holder_of(int64_t table) {
  return exchange_ && local_.share_of(table) == nullptr ? exchange_->owned() : local_;
}

UpdateRows GroupTables::row_update(const GroupBags& bags, const Matrix& gradient,
                                   UpdateRows::Phase phase, const StepState* state,
                                   float regularizer) {
  const BatchIndex& index = bags.own().index();
  const int64_t floats = std::min(index.capacity, own().slot_map().slots()) * group().dim;
  return {.phase = phase,
          .index = index,
          .slots = bags.own().slots().by_distinct,
          .store = own().store(),
          .pooled_gradient = exchange_ ? exchange_->owned_gradient(index.samples) : gradient,
          .row_gradients = row_gradients_ ? row_gradients_->array<float>(floats) : nullptr,
          .optimizer = optimizer_,
          .state = state,
          .regularizer = regularizer};
}

void GroupTables::visit_rows(Stream& stream, const GroupBags& bags, const Matrix& gradient,
                             StepState* state, float regularizer) {
  const auto phase = row_gradients_ ? UpdateRows::kSum : UpdateRows::kSumAndApply;
  const UpdateRows rows = row_update(bags, gradient, phase, state, regularizer);
  stream.run(rows);
  if (!row_gradients_) return;
  // By the plan, so that the sum does not depend on whether earlier batches made the buffers grow.
  stream.run(AddSquares{state, rows.row_gradients, bags.own().planned() * group().dim,
                        rows.index.distinct_count, group().dim});
}

GroupBags::GroupBags(MemoryPool& pool, const GroupTables& tables, const BatchCapacity& capacity)
    : group_(tables.group()),
      local_(pool, tables.local(), group_.capacity_for(capacity),
             tables.exchange() != nullptr ? DeviceBags::kRuns : DeviceBags::kHost) {
  const TableExchange* exchange = tables.exchange();
  if (exchange == nullptr) return;
  owned_.emplace(pool, exchange->owned(), exchange->owned_capacity(), DeviceBags::kRuns);
  if (exchange->id_routes().bags_to_average().tables != nullptr)
    staged_offsets_.emplace(pool,
                            std::ssize(group_.lookups) * group_.capacity_for(capacity).samples + 1);
}

void GroupBags::load(Stream& stream, const Batch& batch, bool for_training, IdParcel* parcel) {
  if (!owned_) return local_.load(stream, group_.bags_in(batch, room_), for_training);
  if (staged_offsets_)
    offsets_ = staged_offsets_->upload(stream, group_.bags_in(batch, room_).offsets);
  parcel->unpack(stream, local_, *owned_, for_training);
}

}  // namespace hotrow
