#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "embedding/table_exchange.h"
#include "model/hidden_layers.h"
#include "model/interaction.h"

namespace hotrow {

class Model;

/// One batch on the device. It can be loaded on one stream while another batch is trained on.
class DeviceBatch {
 public:
  DeviceBatch(MemoryPool& pool, const Model& model);

  /// The batch's ids must already be table rows. The last load must have finished.
  /// A shared model takes this rank's slice, and the parcel that has sent its ids.
  void load(Stream& stream, const Batch& batch, bool for_training, IdParcel* parcel = nullptr);
  /// Fetches any spilled rows that load() had no room for. `stream` is the one that will use it.
  void settle(Stream& stream) const { own_bags().settle(stream); }

  int64_t samples() const { return bags_.index().samples; }
  int64_t global_samples() const { return owned_bags_ ? owned_bags_->index().samples : samples(); }
  /// The ids that its buffers have grown by, beyond the plan.
  int64_t growth() const { return bags_.growth() + (owned_bags_ ? owned_bags_->growth() : 0); }

 private:
  friend class Model;

  uint64_t replay_key(bool training) const;
  /// Those whose rows only this rank updates.
  const DeviceBags& own_bags() const { return owned_bags_ ? *owned_bags_ : bags_; }
  RankBags rank_bags() const { return {bags_, *owned_bags_, offsets_}; }

  uint64_t serial_;  ///< Names its buffers, and so changes when they move.
  StagedArray<float> raw_dense_;
  StagedArray<float> staged_labels_;
  StagedArray<float> staged_weights_;
  /// With zeros in the gaps between rows, as more columns: the fastest products need whole packs.
  Matrix dense_;
  int64_t dense_features_;
  bool has_zeros_ = false;
  const float* labels_ = nullptr;
  const float* weights_ = nullptr;  ///< Null where all are 1.
  DeviceBags bags_;
  std::optional<DeviceBags> owned_bags_;
  std::optional<StagedArray<uint32_t>> staged_offsets_;
  const uint32_t* offsets_ = nullptr;  ///< As in RankBags.
};

/// A DLRM: tables and a bottom MLP, an interaction, a top MLP. Ranks that share one must all
/// predict and train together.
class Model {
 public:
  Model(MemoryPool& pool, const ModelConfig& config, const TrainingConfig& training,
        const BatchCapacity& capacity, const Placement& placement = {});

  void initialize(Stream& stream, uint64_t seed);

  /// Queues the forward pass. It changes nothing that training depends on.
  void predict(Stream& stream, const DeviceBatch& batch);
  /// Queues a whole step, without waiting for the device. The batch was loaded for training.
  void train(Stream& stream, const DeviceBatch& batch, float learning_rate);

  /// The logits of the latest predict() or train(), [samples, labels]. Waits for them.
  std::vector<float> logits(Stream& stream, int64_t samples) const;
  /// Waits for the steps queued so far.
  StepState state(Stream& stream) const;
  /// Goes on from a checkpoint's, which may have been made at another precision.
  void set_state(Stream& stream, StepState state);

  const ModelConfig& config() const { return config_; }
  const BatchCapacity& capacity() const { return capacity_; }
  NumberType type() const { return resources_.type; }
  uint64_t seed() const { return seed_; }
  const Placement& placement() const { return placement_; }
  /// The tables that this rank has in full: all of them, or in a shared model the replicated ones.
  EmbeddingTables& tables() { return tables_; }
  const EmbeddingTables& tables() const { return tables_; }
  /// Null unless the model is shared.
  TableExchange* exchange() { return exchange_.get(); }
  const TableExchange* exchange() const { return exchange_.get(); }
  /// Null unless this rank spills rows.
  RowCache* row_cache() const { return (exchange_ ? exchange_->owned() : tables_).cache(); }
  DenseParameters& dense() { return dense_; }
  const DenseParameters& dense() const { return dense_; }
  /// Two for each matrix weight, forward, and four backward.
  int64_t flops_per_sample() const;

 private:
  /// Collectives are kept out of graphs.
  void queue(Stream& stream, const DeviceBatch& batch, bool training,
             absl::FunctionRef<void()> work);
  void run_pass(Stream& stream, const DeviceBatch& batch, bool with_backward);
  void forward(const DeviceBatch& batch);
  void backward(const DeviceBatch& batch);
  /// For the hidden layers, in the pass that is being listed.
  Dropout dropout(const DeviceBatch& batch) const;
  /// Queues the tables' work beside the rest of the backward pass, as far as it can go.
  void start_update(Stream& stream, const DeviceBatch& batch);
  void finish_update(Stream& stream, const DeviceBatch& batch);
  /// Of the rows that only this rank updates.
  UpdateRows row_update(const DeviceBatch& batch, UpdateRows::Phase phase);
  /// Updates those rows or, if the step needs its norm first, only measures their gradients.
  void visit_rows(Stream& stream, const DeviceBatch& batch);
  Activation dense_vector(int64_t samples) const;
  Activation pooled_vectors(int64_t samples) const;
  Activation hidden_input(int64_t samples) const;
  Activation hidden_output(int64_t samples) const;

  ModelConfig config_;
  TrainingConfig training_;
  UpdatePolicy policy_;
  BatchCapacity capacity_;
  uint64_t seed_ = 0;
  Placement placement_;
  EmbeddingTables tables_;
  std::unique_ptr<TableExchange> exchange_;
  DenseParameters dense_;
  LayerResources resources_;
  Mlp bottom_;
  std::unique_ptr<Interaction> interaction_;
  HiddenLayers hidden_;
  Activation x0_;  ///< A sample's vectors side by side: the dense one, then the tables'.
  Activation head_input_;
  Activation interacted_;  ///< In the parallel structure, the first part of head_input_.
  Linear head_;
  Activation logits_;
  std::optional<Scratch> row_gradients_;  ///< If a step needs its norm.
  StepState* state_;
  RandomKey* dropout_key_;  ///< On the device, so that recorded steps follow a new seed.
  DensePass pass_{dense_};
};

}  // namespace hotrow
