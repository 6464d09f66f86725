#include "plan/workspace.h"

#include <omp.h>

#include "base/text.h"

namespace hotrow {
namespace {

constexpr int kMostReaders = 8;

std::string remedy(const MemoryPlan& plan, const Placement& placement, int64_t rows) {
  // Rows that are not yet spilling would, if the rest left room for them.
  const bool only_replicates =
      placement.is_shared && placement.of(0).plan.owned_by(placement.rank).empty();
  const int64_t fixed = placement.cached_rows() > 0 || only_replicates
                            ? plan.tables()
                            : plan.table_bookkeeping - rows;
  if (plan.activations + plan.batches > std::max(fixed, plan.dense())) {
    return "Use a smaller --batch_size and --test_batch_size";
  }
  if (plan.dense() > fixed)
    return placement.is_shared && !placement.shards_dense ? "Use --fsdp, or narrower layers"
                                                          : "Use narrower layers";
  return "Leave out --exact_multi_hot and --sharding replicate, whose memory cannot spill, or use "
         "--fit shrink";
}

}  // namespace

std::vector<Shard> own_shards(const TableGroup& tables, const Placement& placement, size_t group) {
  return placement.is_shared ? placement.of(group).plan.owned_by(placement.rank)
                             : whole_tables(tables);
}

int64_t most_ids_per_batch(const TableGroup& tables, const BatchCapacity& capacity,
                           const Placement& placement, size_t group) {
  return most_ids(tables, tables.capacity_for(capacity).over_ranks(placement.ranks),
                  own_shards(tables, placement, group));
}

Workspace::Workspace(Backend& backend, MemoryPool::Mode mode, const WorkspaceShape& shape,
                     const Placement& placement)
    : pool(backend, mode),
      model(pool, shape.config, shape.training, shape.capacity, placement),
      training_batches(pool, model),
      evaluation_batches(pool, model) {}

MemoryPlan Workspace::count(Backend& backend, const WorkspaceShape& shape,
                            const Placement& placement) {
  return Workspace(backend, MemoryPool::kCountOnly, shape, placement).pool.plan();
}

int64_t Workspace::working_bytes(const Backend& backend, const WorkspaceShape& shape,
                                 const Placement& placement) {
  constexpr int64_t kMiB = 1 << 20;
  const bool is_cpu = backend.kind() == "cpu";
  // The program, oneDNN's code and scratch memory, and the data's samples; or cuBLASLt's workspace.
  int64_t bytes = is_cpu ? 56 * kMiB + 4 * kMiB * omp_get_max_threads() : 32 * kMiB;
  for (size_t group = 0; const TableGroup& tables : tables_of(shape.config)) {
    const int64_t ids =
        planned_ids(tables, tables.capacity_for(shape.capacity).over_ranks(placement.ranks),
                    own_shards(tables, placement, group++));
    // Each loader's sort, and on a GPU the sums of spans of ids.
    bytes += ids * (is_cpu ? 16 : int64_t{2} * 12 + tables.dim / 7);
  }
  return bytes;
}

int64_t Workspace::largest_collective(Backend& backend, const WorkspaceShape& shape) {
  MemoryPool pool(backend, MemoryPool::kCountOnly);
  const Model model(pool, shape.config, shape.training, shape.capacity);
  return std::max(pool.plan().dense_weights, shape.capacity.samples * shape.config.vectors() *
                                                 shape.config.embedding.dim *
                                                 size_of(model.type()));
}

void Workspace::require_fit(Backend& backend, const WorkspaceShape& shape,
                            const Placement& placement, int64_t available) {
  const MemoryPlan plan = count(backend, shape, placement);
  if (plan.total() <= available) return;
  const char* const here = placement.is_shared ? " for this rank" : "";
  throw Error("The model needs {}{}, but the {} has {} of memory free{}. {}.", describe(plan), here,
              backend.kind() == "cpu" ? "host" : "GPU", format_bytes(available),
              placement.is_shared ? " for it" : "",
              remedy(plan, placement, shape.config.embedding.total_rows()));
}

std::unique_ptr<Workspace> Workspace::make(Backend& backend, const WorkspaceShape& shape,
                                           const Placement& placement) {
  const TrainingConfig& training = shape.training;
  auto work = std::make_unique<Workspace>(backend, MemoryPool::kAllocate, shape, placement);
  work->stream = backend.make_stream(StreamRole::kCompute, training.precision);
  for (LoaderBuffers* buffers : {&work->training_batches, &work->evaluation_batches}) {
    buffers->stream = backend.make_stream(StreamRole::kLoader, training.precision);
    // On a CPU the other threads are the step's.
    if (backend.kind() != "cpu") buffers->readers = std::min(omp_get_max_threads(), kMostReaders);
  }
  return work;
}

std::string describe(const MemoryPlan& plan) {
  return fmt::format("{} (tables {}, dense {}, activations and batches {})",
                     format_bytes(plan.total()), format_bytes(plan.tables()),
                     format_bytes(plan.dense()), format_bytes(plan.activations + plan.batches));
}

}  // namespace hotrow
