#include "train/workspace.h"

#include <omp.h>

#include "base/text.h"

namespace hotrow {
namespace {

constexpr int kMostReaders = 8;

std::string remedy(const MemoryPlan& plan, const Placement& placement) {
  if (plan.activations + plan.batches > std::max(plan.tables(), plan.dense())) {
    return "Use a smaller --batch_size and --test_batch_size";
  }
  if (plan.dense() > plan.tables())
    return placement.is_shared && !placement.shards_dense ? "Use --fsdp, or narrower layers"
                                                          : "Use narrower layers";
  std::string text = "Use fewer rows (--num_embeddings, --min_count) or a smaller --embedding_dim";
  if (plan.table_moments >= plan.table_rows) {
    text += fmt::format(", or --optimizer rowwise_adagrad, which saves nearly {}",
                        format_bytes(plan.table_moments));
  }
  return text;
}

}  // namespace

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

void Workspace::require_fit(Backend& backend, const WorkspaceShape& shape,
                            const Placement& placement, int64_t available) {
  const MemoryPlan plan = count(backend, shape, placement);
  if (plan.total() <= available) return;
  const char* const here = placement.is_shared ? " for this rank" : "";
  throw Error("The model needs {}{}, but the {} has {} of memory free{}. {}.", describe(plan), here,
              backend.kind() == "cpu" ? "host" : "GPU", format_bytes(available),
              placement.is_shared ? " for it" : "", remedy(plan, placement));
}

std::unique_ptr<Workspace> Workspace::make(Job& job, Backend& backend, const WorkspaceShape& shape,
                                           const Placement& placement) {
  const TrainingConfig& training = shape.training;
  auto work = std::make_unique<Workspace>(backend, MemoryPool::kAllocate, shape, placement);
  work->stream = backend.make_stream(StreamRole::kCompute, training.precision);
  for (LoaderBuffers* buffers : {&work->training_batches, &work->evaluation_batches}) {
    buffers->stream = backend.make_stream(StreamRole::kLoader, training.precision);
    if (placement.is_shared) buffers->exchange.emplace(placement, job.open_channel());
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
