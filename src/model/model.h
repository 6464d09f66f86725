#pragma once

#include "model/network.h"

namespace hotrow {

/// Weights with all that it takes to train them. Ranks that share one must all predict and train
/// together.
class Model : public Weights {
 public:
  /// With the network that `config` describes.
  Model(MemoryPool& pool, const ModelConfig& config, const TrainingConfig& training,
        const BatchCapacity& capacity, const Placement& placement = {});
  Model(MemoryPool& pool, const ModelConfig& config, Graph graph, const TrainingConfig& training,
        const BatchCapacity& capacity, const Placement& placement = {});

  /// The first weights, and the state before the first step.
  void initialize(Stream& stream, uint64_t seed) override;

  void predict(Stream& stream, const DeviceBatch& batch) { network_.predict(stream, batch); }
  /// Queues a whole step, without waiting for the device. The batch was loaded for training.
  void train(Stream& stream, const DeviceBatch& batch, float learning_rate);

  /// The logits of the latest predict() or train(), [samples, outputs]. Waits for them.
  std::vector<float> logits(Stream& stream, int64_t samples) const {
    return network_.logits(stream, samples);
  }
  const Network& network() const { return network_; }
  /// Waits for the steps queued so far.
  StepState state(Stream& stream) const;
  /// Goes on from a checkpoint's, which may have been made at another precision.
  void set_state(Stream& stream, StepState state);

  const TrainingConfig& training() const { return training_; }
  const BatchCapacity& capacity() const { return capacity_; }
  /// Two for each use of a matrix weight, forward, and four backward.
  int64_t flops_per_sample() const;

 private:
  /// Queues the tables' work beside the rest of the backward pass, as far as it can go.
  void start_update(Stream& stream, const DeviceBatch& batch);
  void finish_update(Stream& stream, const DeviceBatch& batch);
  void visit_rows(Stream& stream, const DeviceBatch& batch, size_t group);
  /// None unless the model is shared.
  void for_exchanges(absl::FunctionRef<void(TableExchange&, size_t group)> visit);

  TrainingConfig training_;
  UpdatePolicy policy_;
  BatchCapacity capacity_;
  Network network_;
  StepState* state_;
  RandomKey* dropout_key_;  ///< On the device, so that recorded steps follow a new seed.
  LossTerm* loss_terms_;
  std::vector<Collectives::Ticket> returns_;
};

}  // namespace hotrow
