#pragma once

#include <memory>
#include <vector>

#include "embedding/device_bags.h"
#include "embedding/tables.h"
#include "model/interaction.h"

namespace hotrow {

class Model;

/// One batch on the device. It can be loaded on one stream while another batch is trained on.
class DeviceBatch {
 public:
  DeviceBatch(MemoryPool& pool, const Model& model);

  /// The batch's ids must already be table rows. The last load must have finished.
  void load(Stream& stream, const Batch& batch, bool for_training);

  int64_t samples() const { return bags_.index().samples; }

 private:
  friend class Model;

  uint64_t replay_key(bool training) const;

  uint64_t serial_;
  StagedArray<float> raw_dense_;
  StagedArray<float> staged_labels_;
  Matrix dense_;
  const float* labels_ = nullptr;
  DeviceBags bags_;
};

/// A DLRM: tables and a bottom MLP, an interaction, a top MLP.
class Model {
 public:
  Model(MemoryPool& pool, const ModelConfig& config, const TrainingConfig& training,
        const BatchCapacity& capacity);

  void initialize(Stream& stream, uint64_t seed);

  /// Queues the forward pass. It changes nothing that training depends on.
  void predict(Stream& stream, const DeviceBatch& batch);
  /// Queues a whole step, without waiting for the device. The batch was loaded for training.
  void train(Stream& stream, const DeviceBatch& batch, float learning_rate);

  /// The logits of the latest predict() or train(), [samples, labels]. Waits for them.
  std::vector<float> logits(Stream& stream, int64_t samples) const;
  /// Waits for the steps queued so far.
  StepState state(Stream& stream) const;

  const ModelConfig& config() const { return config_; }
  const BatchCapacity& capacity() const { return capacity_; }
  NumberType type() const { return resources_.type; }
  uint64_t seed() const { return seed_; }
  EmbeddingTables& tables() { return tables_; }
  const EmbeddingTables& tables() const { return tables_; }
  DenseParameters& dense() { return dense_; }
  const DenseParameters& dense() const { return dense_; }
  /// Two for each matrix weight, forward, and four backward.
  int64_t flops_per_sample() const;

 private:
  void run_pass(Stream& stream, const DeviceBatch& batch, bool with_backward);
  void forward(const DeviceBatch& batch);
  void backward(const DeviceBatch& batch);
  void update(Stream& stream, const DeviceBatch& batch);
  Activation dense_vector(int64_t samples) const;
  Activation pooled_vectors(int64_t samples) const;

  ModelConfig config_;
  Optimizer optimizer_;
  UpdatePolicy policy_;
  BatchCapacity capacity_;
  uint64_t seed_ = 0;
  EmbeddingTables tables_;
  DenseParameters dense_;
  LayerResources resources_;
  Mlp bottom_;
  std::unique_ptr<Interaction> interaction_;
  Mlp top_;
  Activation x0_;  ///< A sample's vectors side by side: the dense one, then the tables'.
  Activation interacted_;
  Activation logits_;
  float* row_gradients_ = nullptr;
  StepState* state_;
  Operations pass_;  ///< Kept for its capacity.
};

}  // namespace hotrow
