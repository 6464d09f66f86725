#pragma once

#include <memory>
#include <string>

#include "train/loader.h"

namespace hotrow {

/// All that a run keeps on its device.
struct Workspace {
  /// Throws, with the figures, if this would not fit the device's free memory.
  static void require_fit(Backend& backend, const ModelConfig& config,
                          const TrainingConfig& training, const BatchCapacity& capacity);
  /// Allocates nothing unless all of it fits. Weights are not yet set.
  static std::unique_ptr<Workspace> make(Backend& backend, const ModelConfig& config,
                                         const TrainingConfig& training,
                                         const BatchCapacity& capacity);
  Workspace(Backend& backend, MemoryPool::Mode mode, const ModelConfig& config,
            const TrainingConfig& training, const BatchCapacity& capacity);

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
