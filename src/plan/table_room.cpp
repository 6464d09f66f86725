#include "plan/table_room.h"

#include <omp.h>

#include "base/text.h"

namespace hotrow {
namespace {

constexpr int64_t kUnlimitedBytes = int64_t{1} << 56;

/// That a rank's rows take with their optimiser state.
struct HeldBytes {
  int64_t own = 0;
  int64_t replicated = 0;

  static HeldBytes of(const TableGroup& tables, const Optimizer& optimizer,
                      const ShardingPlan& plan, const std::vector<Shard>& own_shards) {
    return {held_rows(tables, own_shards) * bytes_per_row(tables, optimizer),
            held_rows(tables, plan.replicated()) * bytes_per_replica(tables, optimizer)};
  }
  static HeldBytes of(const std::vector<TableGroup>& groups, const Optimizer& optimizer,
                      const Placement& placement) {
    HeldBytes all;
    for (size_t i = 0; i < groups.size(); ++i) {
      const HeldBytes one =
          of(groups[i], optimizer, placement.of(i).plan, own_shards(groups[i], placement, i));
      all = {all.own + one.own, all.replicated + one.replicated};
    }
    return all;
  }
  int64_t total() const { return own + replicated; }
};

/// Each group gets what the later ones leave, since the first is usually the largest.
std::vector<GroupPlacement> plan_groups(const std::vector<TableGroup>& groups,
                                        const Optimizer& optimizer, const BatchCapacity& capacity,
                                        std::vector<int64_t> budgets, Sharding sharding,
                                        const Hosts& hosts) {
  std::vector<GroupPlacement> placed(groups.size());
  for (size_t i = groups.size(); i-- > 0;) {
    const ShardingPlan& plan = placed[i].plan = plan_sharding(
        groups[i], optimizer, groups[i].capacity_for(capacity), budgets, sharding, hosts);
    for (int rank = 0; i > 0 && rank < std::ssize(budgets); ++rank)
      budgets[rank] -= HeldBytes::of(groups[i], optimizer, plan, plan.owned_by(rank)).total();
  }
  return placed;
}

}  // namespace

Placement roomy_placement(const WorkspaceShape& shape, const RankOptions& options, int rank,
                          const Hosts& hosts) {
  const auto ranks = static_cast<int>(hosts.size());
  const std::vector<TableGroup> groups = tables_of(shape.config);
  if (ranks == 1) return {.groups = std::vector<GroupPlacement>(groups.size())};
  return {
      .is_shared = true,
      .rank = rank,
      .ranks = ranks,
      .groups = plan_groups(groups, shape.training.optimizer, shape.capacity,
                            std::vector(ranks, kUnlimitedBytes / ranks), options.sharding, hosts),
      .shards_dense = options.fsdp};
}

int64_t table_bytes(const ModelConfig& model, const Optimizer& optimizer) {
  return HeldBytes::of(tables_of(model), optimizer, {}).own;
}

int64_t own_rows(const TableGroup& tables, const Placement& placement, size_t group) {
  return held_rows(tables, own_shards(tables, placement, group));
}

RankRoom RankRoom::of(Backend& backend, const WorkspaceShape& shape, const RankOptions& options,
                      const Placement& roomy, const RankMemory& memory) {
  const MemoryPlan plan = Workspace::count(backend, shape, roomy);
  // Splitting tables to make them fit adds to the exchange's buffers.
  const int64_t buffers = (plan.activations + plan.batches) * (roomy.is_shared ? 3 : 2) / 2;
  const int64_t rows =
      HeldBytes::of(tables_of(shape.config), shape.training.optimizer, roomy).total();
  const int64_t others = plan.dense() + buffers + Workspace::working_bytes(backend, shape, roomy) +
                         plan.tables() - rows;
  return {memory, std::max<int64_t>(memory.device - others, 0),
          options.memory_budget.value_or(kUnlimitedBytes)};
}

int64_t TableRoom::bytes() const {
  int64_t bytes = 0;
  for (const RankRoom& rank : ranks_) bytes += rank.bytes();
  return bytes;
}

TableRoom TableRoom::with_margin() const {
  TableRoom smaller = *this;
  for (RankRoom& rank : smaller.ranks_) rank.free = rank.free / 10 * 9;
  return smaller;
}

bool TableRoom::holds(const ModelConfig& model, const Optimizer& optimizer) const {
  return resident_plans(model, optimizer).has_value();
}

std::optional<TableRoom::Plans> TableRoom::resident_plans(const ModelConfig& model,
                                                          const Optimizer& optimizer) const {
  if (table_bytes(model, optimizer) > bytes()) return std::nullopt;
  const std::vector<TableGroup> groups = tables_of(model);
  if (ranks_.size() == 1) return Plans(groups.size());
  std::vector<int64_t> budgets(ranks_.size());
  std::ranges::transform(ranks_, budgets.begin(), &RankRoom::bytes);
  try {
    return plan_groups(groups, optimizer, capacity_, budgets, options_.sharding, hosts_);
  } catch (const TablesDoNotFit&) {
    return std::nullopt;
  }
}

Placement TableRoom::place(Backend& backend, const WorkspaceShape& shape, int rank) const {
  return place(backend, shape, roomy_placement(shape, options_, rank, hosts_),
               resident_plans(shape.config, shape.training.optimizer));
}

std::vector<Placement> TableRoom::place_all(Backend& backend, const WorkspaceShape& shape) const {
  const auto resident = resident_plans(shape.config, shape.training.optimizer);
  std::vector<Placement> placements;
  for (Placement roomy = roomy_placement(shape, options_, 0, hosts_); roomy.rank < roomy.ranks;
       ++roomy.rank)
    placements.push_back(place(backend, shape, roomy, resident));
  return placements;
}

Placement TableRoom::place(Backend& backend, const WorkspaceShape& shape, Placement roomy,
                           const std::optional<Plans>& resident) const {
  // Spilling keeps the roomy plan, since another one would add pooled vectors in another order.
  Placement placement = std::move(roomy);
  const int rank = placement.rank;
  const int64_t available = ranks_[rank].memory.device;
  if (resident && options_.fit != Fit::kSpill) {
    placement.groups = *resident;
  } else if (ranks_[rank].free > 0) {
    plan_spills(backend, shape, placement);
  }
  // With no room by the estimates, the exact figures decide.
  Workspace::require_fit(backend, shape, placement, available);
  return placement;
}

void TableRoom::plan_spills(const Backend& backend, const WorkspaceShape& shape,
                            Placement& placement) const {
  const std::vector<TableGroup> groups = tables_of(shape.config);
  const Optimizer& optimizer = shape.training.optimizer;
  const RankRoom& room = ranks_[placement.rank];
  const auto [own_bytes, replicas] = HeldBytes::of(groups, optimizer, placement);
  if (replicas + own_bytes <= room.bytes()) return;

  const bool is_cpu = backend.kind() == "cpu";
  bool fits = own_bytes > 0;
  for (size_t group = 0; group < groups.size(); ++group) {
    const TableGroup& tables = groups[group];
    const int64_t row_bytes = bytes_per_row(tables, optimizer);
    const int64_t rows = own_rows(tables, placement, group);
    if (rows == 0) continue;
    const auto share_of = [&, all = own_bytes](int64_t bytes) {
      return static_cast<int64_t>(1.0L * rows * row_bytes / all * bytes);
    };
    SpillPlan& plan = placement.groups[group].spill = {.directory = options_.spill_dir.value_or(""),
                                                       .most_rows = rows};
    const double lookups =
        1.0 * shape.most_steps * most_ids_per_batch(tables, shape.capacity, placement, group);
    if (lookups > 0 && lookups < rows) plan.most_rows = static_cast<int64_t>(lookups);
    // On a CPU the other threads are the step's.
    if (!is_cpu) plan.threads = omp_get_max_threads();
    plan.to_host_memory = !is_cpu && !options_.spill_dir &&
                          plan.most_rows * row_bytes < share_of(room.memory.host / 5 * 4);

    // A cache would fill whatever it is given, so it leaves some for the system and the file's
    // pages.
    int64_t free = share_of(with_margin().ranks_[placement.rank].free);
    if (is_cpu) free -= std::min(KeyDirectory::most_bytes(rows, plan.most_rows), free / 2);
    plan.slots =
        std::min({share_of(room.allowed - replicas) / row_bytes,
                  (free - share_of(replicas)) / (row_bytes + (is_cpu ? RowCache::kSlotBytes : 0)),
                  rows, int64_t{SpillStore::kNowhere}});
    fits &= plan.slots >= std::ssize(own_shards(tables, placement, group));
  }
  if (fits) return;
  const bool is_budget = room.allowed < room.free;
  throw Error(
      "The embedding tables need {} with their optimiser state, and {} {}{}: too little for one "
      "batch's rows{}. {}.",
      format_bytes(table_bytes(shape.config, optimizer)),
      is_budget ? "--memory_budget is" : "the rest of the model leaves", format_bytes(room.bytes()),
      placement.is_shared ? " on this rank" : "",
      replicas == 0 ? ""
                    : fmt::format(" beside {} of replicated tables, which cannot spill (--sharding "
                                  "table replicates none)",
                                  format_bytes(replicas)),
      is_budget ? "Raise it" : "Use a smaller --batch_size");
}

}  // namespace hotrow
