#include "model/model.h"

#include <algorithm>
#include <array>
#include <atomic>

namespace hotrow {
namespace {

uint64_t next_batch_serial() {
  static std::atomic<uint64_t> serial = 0;
  return serial++;
}

/// Data with no dense features gets one column of zeros, since a product needs some depth.
int64_t dense_width(const ModelConfig& config) {
  return std::max<int64_t>(config.dense_features, 1);
}

ModelConfig checked(const ModelConfig& config) {
  check_model_config(config);
  return config;
}

}  // namespace

DeviceBatch::DeviceBatch(MemoryPool& pool, const Model& model)
    : serial_(next_batch_serial()),
      raw_dense_(pool, model.capacity().samples * model.config().dense_features),
      staged_labels_(pool, model.capacity().samples * model.config().labels),
      dense_(pool.matrix(&MemoryPlan::batches, model.type(), model.capacity().samples,
                         dense_width(model.config()))),
      bags_(pool, model.tables(), model.capacity()) {}

void DeviceBatch::load(Stream& stream, const Batch& batch, bool for_training) {
  dense_.rows = batch.rows;
  if (batch.dense.empty()) {
    stream.zero(dense_.data, dense_.bytes());
  } else {
    const Matrix raw{raw_dense_.upload(stream, batch.dense), NumberType::kFloat32, batch.rows,
                     dense_.cols, dense_.cols};
    stream.run(CopyMatrix{raw, dense_});
  }
  labels_ = staged_labels_.upload(stream, batch.labels);
  bags_.load(stream, batch, for_training);
}

uint64_t DeviceBatch::replay_key(bool training) const {
  // A pass over this batch's buffers depends on nothing else that the host knows.
  return serial_ << 33 | static_cast<uint64_t>(samples()) << 1 | static_cast<uint64_t>(training);
}

Model::Model(MemoryPool& pool, const ModelConfig& config, const TrainingConfig& training,
             const BatchCapacity& capacity)
    : config_(checked(config)),
      optimizer_(training.optimizer),
      policy_{training.clip_grad_norm, training.precision == Precision::kFp16},
      capacity_(capacity),
      tables_(pool, config.embedding, optimizer_),
      dense_(storage_type(training.precision), optimizer_),
      resources_{pool, dense_, storage_type(training.precision), capacity.samples},
      bottom_(resources_, "dense_arch.model", dense_width(config), config.dense_layers),
      interaction_(make_interaction(resources_, config)),
      top_(resources_, "over_arch.model.0", interaction_->output_width(), config.over_layers,
           "over_arch.model.1"),
      x0_(Activation::make(resources_, config.vectors() * config.embedding.dim)),
      interacted_(Activation::make(resources_, interaction_->output_width())),
      // Logits in 16 bits would tie, and blur the AUC.
      logits_{pool.matrix(&MemoryPlan::activations, NumberType::kFloat32, capacity.samples,
                          config.labels),
              resources_.activations(config.labels)},
      state_(pool.array<StepState>(&MemoryPlan::dense_moments, 1)) {
  dense_.allocate(pool);
  if (policy_.needs_norm()) {
    const int64_t rows =
        std::min(expanded_capacity(config.embedding, capacity), config.embedding.total_rows());
    row_gradients_ = pool.array<float>(&MemoryPlan::gradients, rows * config.embedding.dim);
  }
}

void Model::initialize(Stream& stream, uint64_t seed) {
  seed_ = seed;
  tables_.initialize(stream, seed);
  dense_.initialize(stream, seed);
  const StepState state{.loss_scale = policy_.scales_loss ? StepState::kFirstLossScale : 1};
  stream.upload_bytes(state_, &state, sizeof state);
  stream.wait();
}

void Model::predict(Stream& stream, const DeviceBatch& batch) {
  stream.replay(batch.replay_key(false), [&] { run_pass(stream, batch, false); });
}

void Model::train(Stream& stream, const DeviceBatch& batch, float learning_rate) {
  stream.run(BeginStep{state_, learning_rate});
  stream.replay(batch.replay_key(true), [&] {
    run_pass(stream, batch, true);
    update(stream, batch);
  });
}

Activation Model::dense_vector(int64_t samples) const {
  return x0_.top(samples).columns(0, config_.embedding.dim);
}

Activation Model::pooled_vectors(int64_t samples) const {
  return x0_.top(samples).columns(config_.embedding.dim, x0_.value.cols - config_.embedding.dim);
}

void Model::run_pass(Stream& stream, const DeviceBatch& batch, bool with_backward) {
  pass_.clear();
  forward(batch);
  if (with_backward) backward(batch);
  const std::array kept = {batch.dense_, logits_.value, x0_.gradient};
  if (stream.run_in_tiles({batch.samples(), pass_, kept})) return;
  for (const Operation& operation : pass_) stream.run(operation);
}

void Model::forward(const DeviceBatch& batch) {
  const int64_t samples = batch.samples();
  pass_.emplace_back(PoolBags{batch.bags_.index(), batch.bags_.slots().by_id, tables_.store(),
                              pooled_vectors(samples).value});
  bottom_.forward(pass_, batch.dense_, dense_vector(samples).value);
  interaction_->forward(pass_, x0_.value.top(samples), interacted_.value.top(samples));
  top_.forward(pass_, interacted_.value.top(samples), logits_.value.top(samples));
}

void Model::backward(const DeviceBatch& batch) {
  const int64_t samples = batch.samples();
  const Activation logits = logits_.top(samples);
  pass_.emplace_back(Loss{logits.value, batch.labels_, logits.gradient, state_});
  top_.backward(pass_, interacted_.top(samples), logits);
  interaction_->backward(pass_, x0_.top(samples), interacted_.top(samples));
  bottom_.backward(pass_, {batch.dense_, {}}, dense_vector(samples));
}

void Model::update(Stream& stream, const DeviceBatch& batch) {
  UpdateRows rows{.index = batch.bags_.index(),
                  .slots = batch.bags_.slots().by_distinct,
                  .store = tables_.store(),
                  .pooled_gradient = pooled_vectors(batch.samples()).gradient,
                  .row_gradients = row_gradients_,
                  .optimizer = optimizer_,
                  .state = state_};
  if (policy_.needs_norm()) {
    rows.phase = UpdateRows::kSum;
    stream.run(rows);
    rows.phase = UpdateRows::kApply;
  }
  stream.run(DecideUpdate{state_, policy_, dense_.gradients(), dense_.floats(), row_gradients_,
                          rows.index.distinct_count, config_.embedding.dim, rows.index.capacity});
  stream.run(rows);
  dense_.update(stream, state_);
}

std::vector<float> Model::logits(Stream& stream, int64_t samples) const {
  return download_matrix(stream, logits_.value.top(samples));
}

StepState Model::state(Stream& stream) const {
  StepState state;
  stream.download_bytes(&state, state_, sizeof state);
  return state;
}

int64_t Model::flops_per_sample() const {
  int64_t weights = 0;
  for (const Parameter& tensor : dense_.tensors()) {
    if (tensor.shape.size() == 2) weights += tensor.shape[0] * tensor.shape[1];
  }
  return 6 * weights;
}

}  // namespace hotrow
