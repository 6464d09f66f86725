#pragma once

#include <memory>
#include <string>

#include "inputs/loader.h"
#include "model/networks/networks.h"

namespace hotrow {

/// What decides a run's memory.
struct WorkspaceShape {
  ModelConfig config;
  TrainingConfig training;
  BatchCapacity capacity;
  int64_t most_steps = 0;  ///< Of the whole run, from untouched tables. 0 where that is not known.
};

/// Those of a group that only this rank holds.
std::vector<Shard> own_shards(const TableGroup& tables, const Placement& placement, size_t group);
/// That a rank can look up in them, after the multi-hot expansion. `capacity` is of a rank's batch.
int64_t most_ids_per_batch(const TableGroup& tables, const BatchCapacity& capacity,
                           const Placement& placement, size_t group);

/// All that a rank keeps on its device.
struct Workspace {
  static MemoryPlan count(Backend& backend, const WorkspaceShape& shape,
                          const Placement& placement);
  /// About what a run takes on its device beyond that: scratch memory and the libraries' own.
  static int64_t working_bytes(const Backend& backend, const WorkspaceShape& shape,
                               const Placement& placement);
  /// About the bytes of a step's largest collective: the dense gradients, or a rank's vectors.
  static int64_t largest_collective(Backend& backend, const WorkspaceShape& shape);
  /// Throws, with the figures, if it would take more than `available` bytes.
  static void require_fit(Backend& backend, const WorkspaceShape& shape, const Placement& placement,
                          int64_t available);
  /// Weights are not yet set.
  static std::unique_ptr<Workspace> make(Backend& backend, const WorkspaceShape& shape,
                                         const Placement& placement = {});
  Workspace(Backend& backend, MemoryPool::Mode mode, const WorkspaceShape& shape,
            const Placement& placement);

  MemoryPool pool;
  Model model;
  LoaderBuffers training_batches;
  /// Its own, so that an evaluation leaves training's batch ahead where it is.
  LoaderBuffers evaluation_batches;
  std::unique_ptr<Stream> stream;
};

/// "5.2 GiB (tables 4.9 GiB, dense 183.6 MiB, activations and batches 120.0 MiB)".
std::string describe(const MemoryPlan& plan);

}  // namespace hotrow
