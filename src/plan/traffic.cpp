#include "plan/traffic.h"

#include "embedding/vector_legs.h"

namespace hotrow {
namespace {

constexpr double kWordBytes = 4;

double lookups_in(const TableGroup& tables, const BatchCapacity& capacity, const Shard& shard) {
  const double bag = capacity.bags[shard.lookup].mean * tables.lookups[shard.lookup].multi_hot_size;
  return bag * shard.share.width / RowShare::kPlaces;
}

/// The bytes that each rank passes to the next in a step.
double ring_bytes(const Model& model) {
  const DenseParameters& dense = model.dense();
  const int ranks = model.placement().ranks;
  // A sharded matrix is gathered twice, and its gradient is scattered once.
  const double sharded = 2.0 * size_of(model.type()) + kWordBytes;
  return (2 * kWordBytes * dense.summed_floats() + sharded * dense.sharded_floats()) * (ranks - 1) /
         ranks;
}

}  // namespace

double lookups_of(const Model& model, int rank) {
  const Placement& placement = model.placement();
  double lookups = 0;
  for (size_t group = 0; const TableGroup& tables : model.graph().groups()) {
    const BatchCapacity capacity = tables.capacity_for(model.capacity());
    const ShardingPlan& plan = placement.of(group++).plan;
    for (const Shard& shard : placement.is_shared ? plan.owned_by(rank) : whole_tables(tables))
      lookups += lookups_in(tables, capacity, shard);
  }
  return lookups;
}

Traffic Traffic::of(Backend& backend, const WorkspaceShape& shape, const Placement& placement,
                    int64_t samples) {
  MemoryPool pool(backend, MemoryPool::kCountOnly);
  const Model model(pool, shape.config, shape.training, shape.capacity, placement);
  if (!placement.is_shared) return {.ranks = {{.lookups = lookups_of(model, 0)}}};
  Traffic traffic{.ranks = std::vector<OfRank>(placement.ranks)};
  traffic.summed_bytes = (model.dense().summed_floats() + model.dense().sharded_floats()) *
                         size_of(NumberType::kFloat32);
  const double ring = ring_bytes(model) / static_cast<double>(samples);
  const Hosts& hosts = placement.of(0).plan.hosts;
  const int ranks = placement.ranks;
  // `amount` is for each of one rank's samples.
  const auto add = [&](int from, int to, const Amount& amount) {
    for (Amount* total : {&traffic.between_ranks, &traffic.between_hosts}) {
      if (total == &traffic.between_ranks ? from == to : hosts[from] == hosts[to]) return;
      total->ids += amount.ids / ranks;
      total->vectors += amount.vectors / ranks;
      total->bytes += amount.bytes / ranks;
    }
  };
  for (int rank = 0; rank < ranks; ++rank) {
    OfRank& own = traffic.ranks[rank];
    own = {hosts[rank], lookups_of(model, rank)};
    Amount bags;
    for (size_t group = 0; const TableGroup& tables : model.graph().groups()) {
      const ShardingPlan& plan = placement.of(group++).plan;
      const BatchCapacity capacity = tables.capacity_for(shape.capacity);
      for (const Shard& shard : plan.owned_by(rank)) {
        const double ids = shard.share.is_whole() ? capacity.bags[shard.lookup].mean
                                                  : lookups_in(tables, capacity, shard);
        bags.ids += ids;
        bags.bytes += kWordBytes * (ids + 1);  // Each bag has an offset too.
      }
      const double vector_bytes = 2.0 * static_cast<double>(tables.dim * size_of(model.type()));
      for (const VectorLeg& leg : vector_legs(plan, rank)) {
        const auto vectors = static_cast<double>(leg.tables_sent.size());
        for (const auto& [samples_rank, to] : leg.departures) {
          add(rank, to, {0, vectors, vectors * vector_bytes});
          if (to == rank) continue;
          (hosts[to] == own.host ? own.vectors_inside_host : own.vectors_to_other_hosts) +=
              vectors / ranks;
        }
      }
    }
    for (int other = 0; other < ranks; ++other) add(other, rank, bags);
    add(rank, (rank + 1) % ranks, {.bytes = ring});
  }
  return traffic;
}

}  // namespace hotrow
