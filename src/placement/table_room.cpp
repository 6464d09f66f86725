#include "placement/table_room.h"

#include <omp.h>

#include "base/text.h"

namespace hotrow {
namespace {

constexpr int64_t kUnlimitedBytes = int64_t{1} << 56;

}  // namespace

Placement roomy_placement(const WorkspaceShape& shape, const RankOptions& options, int rank,
                          const Hosts& hosts) {
  const auto ranks = static_cast<int>(hosts.size());
  if (ranks == 1) return {};
  return {
      .is_shared = true,
      .rank = rank,
      .ranks = ranks,
      .plan = plan_sharding(shape.config.embedding, shape.training.optimizer, shape.capacity,
                            std::vector(ranks, kUnlimitedBytes / ranks), options.sharding, hosts),
      .shards_dense = options.fsdp};
}

int64_t table_bytes(const EmbeddingConfig& tables, const Optimizer& optimizer) {
  return tables.total_rows() * bytes_per_row(tables, optimizer);
}

int64_t own_rows(const EmbeddingConfig& tables, const Placement& placement) {
  return held_rows(tables, own_shards(tables, placement));
}

RankRoom RankRoom::of(Backend& backend, const WorkspaceShape& shape, const RankOptions& options,
                      const Placement& roomy, const RankMemory& memory) {
  const MemoryPlan plan = Workspace::count(backend, shape, roomy);
  // Splitting tables to make them fit adds to the exchange's buffers.
  const int64_t buffers = (plan.activations + plan.batches) * (roomy.is_shared ? 3 : 2) / 2;
  const EmbeddingConfig& tables = shape.config.embedding;
  const Optimizer& optimizer = shape.training.optimizer;
  const int64_t rows =
      own_rows(tables, roomy) * bytes_per_row(tables, optimizer) +
      held_rows(tables, roomy.plan.replicated()) * bytes_per_replica(tables, optimizer);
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

bool TableRoom::holds(const EmbeddingConfig& tables, const Optimizer& optimizer) const {
  return resident_plan(tables, optimizer).has_value();
}

std::optional<ShardingPlan> TableRoom::resident_plan(const EmbeddingConfig& tables,
                                                     const Optimizer& optimizer) const {
  if (table_bytes(tables, optimizer) > bytes()) return std::nullopt;
  if (ranks_.size() == 1) return ShardingPlan{};
  std::vector<int64_t> budgets(ranks_.size());
  std::ranges::transform(ranks_, budgets.begin(), &RankRoom::bytes);
  try {
    return plan_sharding(tables, optimizer, capacity_, budgets, options_.sharding, hosts_);
  } catch (const TablesDoNotFit&) {
    return std::nullopt;
  }
}

Placement TableRoom::place(Backend& backend, const WorkspaceShape& shape, int rank) const {
  return place(backend, shape, roomy_placement(shape, options_, rank, hosts_),
               resident_plan(shape.config.embedding, shape.training.optimizer));
}

std::vector<Placement> TableRoom::place_all(Backend& backend, const WorkspaceShape& shape) const {
  const auto resident = resident_plan(shape.config.embedding, shape.training.optimizer);
  std::vector<Placement> placements;
  for (Placement roomy = roomy_placement(shape, options_, 0, hosts_); roomy.rank < roomy.ranks;
       ++roomy.rank)
    placements.push_back(place(backend, shape, roomy, resident));
  return placements;
}

Placement TableRoom::place(Backend& backend, const WorkspaceShape& shape, Placement roomy,
                           const std::optional<ShardingPlan>& resident) const {
  // Spilling keeps the roomy plan, since another one would add pooled vectors in another order.
  Placement placement = std::move(roomy);
  const int rank = placement.rank;
  const int64_t available = ranks_[rank].memory.device;
  if (resident && options_.fit != Fit::kSpill) {
    placement.plan = *resident;
  } else if (ranks_[rank].free > 0) {
    placement.spill = spill(backend, shape, placement);
  }
  // With no room by the estimates, the exact figures decide.
  Workspace::require_fit(backend, shape, placement, available);
  return placement;
}

SpillPlan TableRoom::spill(const Backend& backend, const WorkspaceShape& shape,
                           const Placement& placement) const {
  const EmbeddingConfig& tables = shape.config.embedding;
  const RankRoom& room = ranks_[placement.rank];
  const int64_t row_bytes = bytes_per_row(tables, shape.training.optimizer);
  const int64_t rows = own_rows(tables, placement);
  const int64_t replicas = held_rows(tables, placement.plan.replicated()) *
                           bytes_per_replica(tables, shape.training.optimizer);
  if (replicas + rows * row_bytes <= room.bytes()) return {};

  SpillPlan plan{.directory = options_.spill_dir.value_or(""), .most_rows = rows};
  const double lookups = 1.0 * shape.most_steps * most_ids_per_batch(shape, placement);
  if (lookups > 0 && lookups < rows) plan.most_rows = static_cast<int64_t>(lookups);
  const bool is_cpu = backend.kind() == "cpu";
  // On a CPU the other threads are the step's.
  if (!is_cpu) plan.threads = omp_get_max_threads();
  plan.to_host_memory =
      !is_cpu && !options_.spill_dir && plan.most_rows * row_bytes < room.memory.host / 5 * 4;

  // A cache would fill whatever it is given, so it leaves some for the system and the file's pages.
  int64_t free = with_margin().ranks_[placement.rank].free;
  if (is_cpu) free -= std::min(KeyDirectory::most_bytes(rows, plan.most_rows), free / 2);
  plan.slots = std::min({(room.allowed - replicas) / row_bytes,
                         (free - replicas) / (row_bytes + (is_cpu ? RowCache::kSlotBytes : 0)),
                         rows, int64_t{SpillStore::kNowhere}});
  const int64_t least = std::max<int64_t>(std::ssize(own_shards(tables, placement)), 1);
  if (plan.slots >= least) return plan;
  const bool is_budget = room.allowed < room.free;
  throw Error(
      "The tables need {} with their optimiser state, and {} {}{}: too little for one batch's "
      "rows{}. {}.",
      format_bytes(table_bytes(tables, shape.training.optimizer)),
      is_budget ? "--memory_budget is" : "the rest of the model leaves", format_bytes(room.bytes()),
      placement.is_shared ? " on this rank" : "",
      replicas == 0
          ? ""
          : fmt::format(
                " beside {} of replicated tables, which cannot spill (--sharding table has none)",
                format_bytes(replicas)),
      is_budget ? "Raise it" : "Use a smaller --batch_size");
}

}  // namespace hotrow
