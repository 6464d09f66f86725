#include "train/workspace.h"

#include <omp.h>

#include "base/text.h"

namespace hotrow {
namespace {

constexpr int kMostReaders = 8;

std::string remedy(const MemoryPlan& plan) {
  if (plan.activations + plan.batches > std::max(plan.tables(), plan.dense())) {
    return "Use a smaller --batch_size and --test_batch_size";
  }
  if (plan.dense() > plan.tables()) return "Use narrower layers";
  std::string text = "Use fewer rows (--num_embeddings, --min_count) or a smaller --embedding_dim";
  if (plan.table_moments >= plan.table_rows) {
    text += fmt::format(", or --optimizer rowwise_adagrad, which saves nearly {}",
                        format_bytes(plan.table_moments));
  }
  return text;
}

}  // namespace

Workspace::Workspace(Backend& backend, MemoryPool::Mode mode, const ModelConfig& config,
                     const TrainingConfig& training, const BatchCapacity& capacity)
    : pool(backend, mode),
      model(pool, config, training, capacity),
      training_batches(pool, model),
      evaluation_batches(pool, model) {}

void Workspace::require_fit(Backend& backend, const ModelConfig& config,
                            const TrainingConfig& training, const BatchCapacity& capacity) {
  const MemoryPlan plan =
      Workspace(backend, MemoryPool::kCountOnly, config, training, capacity).pool.plan();
  const int64_t free = backend.free_bytes();
  if (plan.total() > free) {
    throw Error("The model needs {}, but the {} has {} of memory free. {}.", describe(plan),
                backend.kind() == "cpu" ? "host" : "GPU", format_bytes(free), remedy(plan));
  }
}

std::unique_ptr<Workspace> Workspace::make(Backend& backend, const ModelConfig& config,
                                           const TrainingConfig& training,
                                           const BatchCapacity& capacity) {
  require_fit(backend, config, training, capacity);
  auto work =
      std::make_unique<Workspace>(backend, MemoryPool::kAllocate, config, training, capacity);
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
