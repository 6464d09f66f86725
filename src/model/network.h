#pragma once

#include "model/device_batch.h"
#include "model/listing.h"

namespace hotrow {

/// A graph compiled for some weights: the activations of one batch, and the passes over them. One
/// thread uses it at a time. Ranks that share the weights must run their passes together.
class Network {
 public:
  /// What a pass that trains has beside the batch.
  struct Training {
    Dropout dropout;  ///< It lacks only its values and its layer.
    Loss loss;        ///< It lacks only the logits and their gradient.
    /// Called once the looked-up vectors have their gradients, beside the rest of the pass.
    absl::FunctionRef<void()> after_vector_gradients;
  };

  Network(MemoryPool& pool, Weights& weights, const BatchCapacity& capacity, bool trains);

  /// Queues the forward pass. It changes nothing that training depends on.
  void predict(Stream& stream, const DeviceBatch& batch);
  /// Those of the latest pass, [samples, outputs]. Waits for them.
  std::vector<float> logits(Stream& stream, int64_t samples) const;
  /// The same for any value that the pass has not overwritten.
  std::vector<float> values(Stream& stream, Value value) const {
    return download_matrix(stream, list_.value(value));
  }

  /// Settles the batch and queues `work`, as a recorded graph where that can be.
  void queue(Stream& stream, const DeviceBatch& batch, bool training,
             absl::FunctionRef<void()> work) const;
  /// Queues the forward pass, and with `training` the backward one.
  void run_pass(Stream& stream, const DeviceBatch& batch, const Training* training);
  Matrix vector_gradients(size_t group) const { return list_.vector_gradients(group); }
  /// Queues what the latest pass left for after the update.
  void finish_step(Stream& stream) { list_.pass().run_after_update(stream); }

 private:
  void list_forward(const DeviceBatch& batch);
  void list_backward(Loss loss);

  const Weights& weights_;
  const Graph& graph_;
  Listing list_;
  std::vector<Matrix> kept_;
};

}  // namespace hotrow
