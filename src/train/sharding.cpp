#include "train/sharding.h"

#include <fmt/format.h>

#include "base/text.h"

namespace hotrow {
namespace {

std::string describe_holders(const Placement& placement, int64_t table, const std::string& device) {
  if (!placement.is_shared) return "whole on the " + device;
  const auto& holders = placement.plan.holders[table];
  if (holders.empty()) return "replicated";
  if (holders.size() == 1) return fmt::format("whole on rank {}", holders.front().rank);
  std::vector<std::string> parts;
  parts.reserve(holders.size());
  for (const auto& [rank, share] : holders) {
    parts.push_back(
        fmt::format("{:.0f}% on rank {}", 100.0 * share.width / RowShare::kPlaces, rank));
  }
  return fmt::format("split by row: {}", fmt::join(parts, ", "));
}

}  // namespace

int64_t memory_of_rank(const Backend& backend, const Job& job) {
  return backend.free_bytes() / (backend.identity().empty() ? std::ssize(job.neighbours()) : 1);
}

Placement place_model(Job& job, Backend& backend, const WorkspaceShape& shape,
                      const RankOptions& options, int64_t available) {
  const EmbeddingConfig& tables = shape.config.embedding;
  const Optimizer& optimizer = shape.training.optimizer;
  constexpr int64_t kUnlimited = int64_t{1} << 56;
  const int64_t allowed = options.memory_budget.value_or(kUnlimited);
  if (job.is_alone()) {
    if (const int64_t needed = tables.total_rows() * bytes_per_row(tables, optimizer);
        needed > allowed) {
      throw Error(
          "The tables need {} with their optimiser state, and --memory_budget is {}. Raise it, or "
          "use more ranks or fewer rows.",
          format_bytes(needed), format_bytes(allowed));
    }
    Workspace::require_fit(backend, shape, {}, available);
    return {};
  }

  // What is left for tables depends a little on the plan, so a first plan ignores memory. Splitting
  // tables later adds to the exchange's buffers, for which a half more is set aside.
  Placement placement{
      .is_shared = true, .rank = job.rank(), .ranks = job.ranks(), .shards_dense = options.fsdp};
  placement.plan =
      plan_sharding(tables, optimizer, shape.capacity,
                    std::vector(job.ranks(), kUnlimited / job.ranks()), options.sharding);
  const MemoryPlan first = Workspace::count(backend, shape, placement);
  const int64_t others = first.dense() + (first.activations + first.batches) * 3 / 2;
  if (others >= available) Workspace::require_fit(backend, shape, placement, available);

  const std::vector<int64_t> budgets = job.value_of_each(
      std::clamp<int64_t>(available - others, 0, allowed), "the ranks' free memory");
  placement.plan = plan_sharding(tables, optimizer, shape.capacity, budgets, options.sharding);
  Workspace::require_fit(backend, shape, placement, available);
  return placement;
}

void print_plan(Job& job, const Workspace& work, const Optimizer& optimizer,
                const std::string& device, Console& console) {
  const EmbeddingConfig& embedding = work.model.config().embedding;
  const Placement& placement = work.model.placement();
  console.say("model.sparse_arch.embedding_bag_collection");
  for (int64_t number = 0; const TableConfig& table : embedding.tables) {
    console.say("t_{}: {} x {}, {} with its state, {} of {}, {}", table.feature,
                format_count(table.rows), embedding.dim,
                format_bytes(table.rows * bytes_per_row(embedding, optimizer)),
                name_of(table.pooling), table.multi_hot_size,
                describe_holders(placement, number++, device));
  }
  if (!placement.is_shared) return;
  double lookups = 0;
  for (const auto& [table, share] : placement.plan.owned_by(job.rank())) {
    lookups += 1.0 * work.model.capacity().longest_bags[table] *
               embedding.tables[table].multi_hot_size * share.width / RowShare::kPlaces;
  }
  const std::string own =
      fmt::format("rank {}: {:.1f} lookups for each sample of the global batch; {}", job.rank(),
                  lookups, describe(work.pool.plan()));
  for (const std::string& line : job.gather(own, "the plan")) console.say("{}", line);
}

}  // namespace hotrow
