#include "model/model.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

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

ModelConfig checked(const ModelConfig& config, const TrainingConfig& training) {
  check_model_config(config);
  check_training_config(training);
  return config;
}

}  // namespace

DeviceBatch::DeviceBatch(MemoryPool& pool, const Model& model)
    : serial_(next_batch_serial()),
      raw_dense_(pool, model.capacity().samples * model.config().dense_features),
      staged_labels_(pool, model.capacity().samples * model.config().labels),
      staged_weights_(pool, model.capacity().samples),
      dense_(pool.matrix(&MemoryPlan::batches, model.type(), model.capacity().samples,
                         pool.stride_for(dense_width(model.config())))),
      dense_features_(model.config().dense_features),
      bags_(pool, model.tables(), model.capacity(),
            model.exchange() != nullptr ? DeviceBags::kRuns : DeviceBags::kHost) {
  const TableExchange* exchange = model.exchange();
  if (exchange == nullptr) return;
  owned_bags_.emplace(pool, exchange->owned(), exchange->owned_capacity(), DeviceBags::kRuns);
  if (exchange->id_routes().bags_to_average().tables != nullptr)
    staged_offsets_.emplace(pool, std::ssize(model.capacity().bags) * dense_.rows + 1);
}

void DeviceBatch::load(Stream& stream, const Batch& batch, bool for_training, IdParcel* parcel) {
  if (!std::exchange(has_zeros_, true)) stream.zero(dense_.data, dense_.bytes());
  dense_.rows = batch.rows;
  if (!batch.dense.empty()) {
    const Matrix raw{raw_dense_.upload(stream, batch.dense), NumberType::kFloat32, batch.rows,
                     dense_features_, dense_features_};
    stream.run(CopyMatrix{raw, dense_.columns(0, dense_features_)});
  }
  labels_ = staged_labels_.upload(stream, batch.labels);
  weights_ = for_training && !batch.weights.empty() ? staged_weights_.upload(stream, batch.weights)
                                                    : nullptr;
  const int64_t grown = growth();
  if (owned_bags_) {
    if (staged_offsets_) offsets_ = staged_offsets_->upload(stream, batch.offsets);
    parcel->unpack(stream, bags_, *owned_bags_, for_training);
  } else {
    bags_.load(stream, batch, for_training);
  }
  if (growth() != grown) serial_ = next_batch_serial();
}

uint64_t DeviceBatch::replay_key(bool training) const {
  // A pass over this batch's buffers depends on nothing else that the host knows.
  return serial_ << 34 | static_cast<uint64_t>(samples()) << 2 |
         static_cast<uint64_t>(weights_ != nullptr) << 1 | static_cast<uint64_t>(training);
}

Model::Model(MemoryPool& pool, const ModelConfig& config, const TrainingConfig& training,
             const BatchCapacity& capacity, const Placement& placement)
    : config_(checked(config, training)),
      training_(training),
      policy_{training.clip_grad_norm, training.precision == Precision::kFp16},
      capacity_(capacity),
      placement_(placement),
      tables_(placement.is_shared
                  ? EmbeddingTables(pool, config.embedding, training_.optimizer,
                                    placement.plan.replicated())
                  : EmbeddingTables(pool, config.embedding, training_.optimizer, placement.spill)),
      dense_(storage_type(training.precision), training_.optimizer, placement),
      resources_{pool, dense_, storage_type(training.precision), capacity.samples},
      bottom_(resources_, "dense_arch.model", dense_width(config), config.dense_layers),
      interaction_(make_interaction(resources_, config)),
      hidden_(resources_, config, interaction_->output_width()),
      x0_(Activation::make(resources_, config.vectors() * config.embedding.dim)),
      head_input_(Activation::make(
          resources_, hidden_.output_width() + (config.is_parallel() ? x0_.value.cols : 0))),
      interacted_(config.is_parallel()
                      ? head_input_.columns(0, x0_.value.cols)
                      : Activation::make(resources_, interaction_->output_width())),
      head_(
          Linear::make(dense_, "over_arch.model.1", head_input_.value.cols, config.labels, false)),
      // Logits in 16 bits would tie, and blur the AUC.
      logits_{pool.matrix(&MemoryPlan::activations, NumberType::kFloat32, capacity.samples,
                          config.labels),
              resources_.activations(config.labels)},
      state_(pool.array<StepState>(&MemoryPlan::dense_moments, 1)),
      dropout_key_(pool.array<RandomKey>(&MemoryPlan::dense_moments, 1)) {
  dense_.allocate(pool, placement.is_shared ? TableExchange::gradient_floats(tables_) : 0);
  if (placement.is_shared) {
    exchange_ = std::make_unique<TableExchange>(pool, tables_, training_.optimizer, type(),
                                                capacity, placement, dense_.table_gradients());
  }
  if (policy_.needs_norm()) {
    const EmbeddingTables& own = exchange_ ? exchange_->owned() : tables_;
    const int64_t rows =
        std::min(planned_ids(config.embedding, capacity.over_ranks(placement.ranks), own.shards()),
                 own.slot_map().slots());
    row_gradients_.emplace(pool.scratch(
        &MemoryPlan::gradients, rows * config.embedding.dim * size_of(NumberType::kFloat32)));
  }
}

void Model::initialize(Stream& stream, uint64_t seed) {
  seed_ = seed;
  tables_.initialize(stream, seed);
  if (exchange_) exchange_->initialize(stream, seed);
  dense_.initialize(stream, seed);
  stream.upload(dropout_key_, {RandomKey{seed}.at(kDropout)});
  set_state(stream, {});
}

void Model::set_state(Stream& stream, StepState state) {
  if (!policy_.scales_loss) state.loss_scale = 1;
  // A scaler can come down to 1 only by skipping steps.
  const bool was_unscaled = state.loss_scale == 1 && state.step == state.updates;
  if (policy_.scales_loss && was_unscaled) state.loss_scale = StepState::kFirstLossScale;
  stream.upload_bytes(state_, &state, sizeof state);
  stream.wait();
}

void Model::queue(Stream& stream, const DeviceBatch& batch, bool training,
                  absl::FunctionRef<void()> work) {
  batch.settle(stream);
  if (exchange_) return work();
  stream.replay(batch.replay_key(training), work);
}

void Model::predict(Stream& stream, const DeviceBatch& batch) {
  queue(stream, batch, false, [&] {
    for (const NormLayer& norm : hidden_.norms()) norm.use_running_statistics(stream);
    run_pass(stream, batch, false);
  });
}

void Model::train(Stream& stream, const DeviceBatch& batch, float learning_rate) {
  stream.run(BeginStep{state_, learning_rate});
  queue(stream, batch, true, [&] {
    run_pass(stream, batch, true);
    finish_update(stream, batch);
    for (const NormLayer& norm : hidden_.norms())
      norm.update_running_statistics(stream, batch.global_samples(), state_);
    stream.run(EndStep{state_, batch.global_samples()});
  });
}

Activation Model::dense_vector(int64_t samples) const {
  return x0_.top(samples).columns(0, config_.embedding.dim);
}

Activation Model::pooled_vectors(int64_t samples) const {
  return x0_.top(samples).columns(config_.embedding.dim, x0_.value.cols - config_.embedding.dim);
}

Activation Model::hidden_input(int64_t samples) const {
  return (config_.is_parallel() ? x0_ : interacted_).top(samples);
}

Activation Model::hidden_output(int64_t samples) const {
  const int64_t width = hidden_.output_width();
  return head_input_.top(samples).columns(head_input_.value.cols - width, width);
}

Dropout Model::dropout(const DeviceBatch& batch) const {
  return {.rate = pass_.trains() ? training_.dropout : 0,
          .key = dropout_key_,
          .state = state_,
          .first_row = Slice::of(batch.global_samples(), placement_.rank, placement_.ranks).first};
}

void Model::run_pass(Stream& stream, const DeviceBatch& batch, bool with_backward) {
  pass_.begin(with_backward, batch.global_samples(), exchange_ || &stream.beside() != &stream);
  forward(batch);
  if (with_backward) backward(batch);
  if (exchange_) exchange_->start_pooling(stream, batch.rank_bags());
  const auto receive_vectors = [&] {
    if (!exchange_) return;
    exchange_->finish_pooling(stream, batch.rank_bags(), pooled_vectors(batch.samples()).value);
  };
  const std::array kept = {batch.dense_, logits_.value, x0_.gradient, x0_.value};
  pass_.run(stream, batch.samples(), std::span(kept).first(exchange_ ? 4 : 3),
            {receive_vectors, [&] { start_update(stream, batch); }});
}

void Model::forward(const DeviceBatch& batch) {
  const int64_t samples = batch.samples();
  if (!exchange_) {
    pass_.add(PoolBags{batch.bags_.index(), batch.bags_.slots().by_id, tables_.store(),
                       pooled_vectors(samples).value});
  }
  bottom_.forward(pass_, batch.dense_, dense_vector(samples).value);
  pass_.mark_vectors_needed();
  interaction_->forward(pass_, x0_.value.top(samples), interacted_.value.top(samples));
  hidden_.forward(pass_, hidden_input(samples).value, hidden_output(samples).value, dropout(batch));
  head_.forward(pass_, head_input_.value.top(samples), logits_.value.top(samples));
}

void Model::backward(const DeviceBatch& batch) {
  const int64_t samples = batch.samples();
  const Activation logits = logits_.top(samples);
  pass_.add(Loss{logits.value, batch.labels_, logits.gradient, state_, batch.global_samples(),
                 batch.weights_, training_.logit_shift});
  head_.backward(pass_, head_input_.top(samples), logits, false);
  // The interaction overwrites x0's gradient, so hidden layers beside it go second, and add to it.
  const bool parallel = config_.is_parallel();
  if (parallel) interaction_->backward(pass_, x0_.top(samples), interacted_.top(samples));
  hidden_.backward(pass_, hidden_input(samples), hidden_output(samples), dropout(batch), parallel);
  if (!parallel) interaction_->backward(pass_, x0_.top(samples), interacted_.top(samples));
  pass_.mark_vector_gradients_made();
  bottom_.backward(pass_, {batch.dense_, {}}, dense_vector(samples));
}

UpdateRows Model::row_update(const DeviceBatch& batch, UpdateRows::Phase phase) {
  const DeviceBags& bags = batch.own_bags();
  const EmbeddingTables& tables = exchange_ ? exchange_->owned() : tables_;
  const int64_t floats =
      std::min(bags.index().capacity, tables.slot_map().slots()) * config_.embedding.dim;
  return {.phase = phase,
          .index = bags.index(),
          .slots = bags.slots().by_distinct,
          .store = tables.store(),
          .pooled_gradient = exchange_ ? exchange_->owned_gradient(batch.global_samples())
                                       : pooled_vectors(batch.samples()).gradient,
          .row_gradients = row_gradients_ ? row_gradients_->array<float>(floats) : nullptr,
          .optimizer = training_.optimizer,
          .state = state_,
          .regularizer = training_.embedding_regularizer};
}

void Model::visit_rows(Stream& stream, const DeviceBatch& batch) {
  if (!policy_.needs_norm()) return stream.run(row_update(batch, UpdateRows::kSumAndApply));
  const UpdateRows rows = row_update(batch, UpdateRows::kSum);
  stream.run(rows);
  const int64_t dim = rows.store.dim;
  // By the plan, so that the sum does not depend on whether earlier batches made the buffers grow.
  stream.run(AddSquares{state_, rows.row_gradients, batch.own_bags().planned() * dim,
                        rows.index.distinct_count, dim});
}

void Model::start_update(Stream& stream, const DeviceBatch& batch) {
  if (!policy_.needs_norm()) stream.run(DecideUpdate{state_, policy_});
  Stream& side = stream.beside();
  side.follow(stream);
  if (!exchange_) return visit_rows(side, batch);
  exchange_->start_return(side, batch.rank_bags(), pooled_vectors(batch.samples()).gradient,
                          state_);
}

void Model::finish_update(Stream& stream, const DeviceBatch& batch) {
  Stream& side = stream.beside();
  Collectives* collectives = placement_.collectives;
  // Every rank sees one loss and one norm, and so makes the same decision.
  const AllReduce<double> totals{&state_->batch_loss, 2};
  const auto regularize_replicated = [&] {
    const float regularizer = training_.embedding_regularizer;
    if (regularizer != 0) stream.run(exchange_->regularize_replicated(regularizer, state_));
  };
  Collectives::Ticket last = 0;
  if (exchange_) {
    // For the replicated tables' gradients, which are in the last group.
    stream.follow(side);
    const auto returned = exchange_->finish_return(side, batch.global_samples());
    last = dense_.sum_group(stream, dense_.last_group());
    if (!policy_.needs_norm()) last = collectives->queue(stream, totals);
    collectives->join(side, returned);
    visit_rows(side, batch);
  }
  if (policy_.needs_norm()) {
    stream.follow(side);
    if (exchange_) {
      collectives->join(stream, last);
      regularize_replicated();
    }
    stream.run(dense_.squares(state_));
    if (exchange_ && placement_.rank == 0) stream.run(exchange_->replicated_squares(state_));
    if (exchange_) collectives->run(stream, totals);
    stream.run(DecideUpdate{state_, policy_});
    side.follow(stream);
    side.run(row_update(batch, UpdateRows::kApply));
  }
  dense_.update(stream, state_);
  if (exchange_) {
    if (!policy_.needs_norm()) regularize_replicated();
    stream.run(exchange_->replicated_update(state_));
    collectives->join(stream, last);
  }
  stream.follow(side);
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
    if (tensor.role == Parameter::kMatrix) weights += tensor.shape[0] * tensor.shape[1];
  }
  return 6 * weights;
}

}  // namespace hotrow
