#include "model/model.h"

#include "model/networks/networks.h"

namespace hotrow {

Model::Model(MemoryPool& pool, const ModelConfig& config, const TrainingConfig& training,
             const BatchCapacity& capacity, const Placement& placement)
    : Model(pool, config, describe_network(config), training, capacity, placement) {}

Model::Model(MemoryPool& pool, const ModelConfig& config, Graph graph,
             const TrainingConfig& training, const BatchCapacity& capacity,
             const Placement& placement)
    : Weights(pool, config, std::move(graph), storage_type(training.precision), training.optimizer,
              placement, training.averages_weights),
      training_(training),
      policy_{training.clip_grad_norm, training.precision == Precision::kFp16},
      capacity_(capacity),
      network_(pool, *this, capacity, true),
      state_(pool.array<StepState>(&MemoryPlan::dense_moments, 1)),
      dropout_key_(pool.array<RandomKey>(&MemoryPlan::dense_moments, 1)),
      loss_terms_(pool.array<LossTerm>(&MemoryPlan::batches, config.labels.size())),
      returns_(groups().size()) {
  check_training_config(training);
  float* summed = dense().table_gradients();
  for (GroupTables& group : groups()) {
    group.prepare_steps(pool, type(), capacity, summed, policy_.needs_norm());
    summed += group.summed_floats();
  }
}

void Model::initialize(Stream& stream, uint64_t seed) {
  Weights::initialize(stream, seed);
  stream.upload(dropout_key_, {RandomKey{seed}.at(kDropout)});
  stream.upload(loss_terms_, config().labels.loss_terms());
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

void Model::train(Stream& stream, const DeviceBatch& batch, float learning_rate) {
  stream.run(BeginStep{state_, learning_rate});
  network_.queue(stream, batch, true, [&] {
    const int64_t samples = batch.global_samples();
    const auto update_tables = [&] { start_update(stream, batch); };
    const Network::Training training{
        {.rate = training_.dropout,
         .key = dropout_key_,
         .state = state_,
         .first_row = Slice::of(samples, placement().rank, placement().ranks).first},
        {.labels = batch.labels(),
         .state = state_,
         .global_samples = samples,
         .weights = batch.weights(),
         .logit_shift = training_.logit_shift,
         .terms = loss_terms_,
         .label_count = config().labels.size()},
        update_tables};
    network_.run_pass(stream, batch, &training);
    finish_update(stream, batch);
    network_.finish_step(stream);
    stream.run(EndStep{state_, samples});
  });
}

void Model::for_exchanges(absl::FunctionRef<void(TableExchange&, size_t)> visit) {
  for (size_t group = 0; group < groups().size() && placement().is_shared; ++group)
    visit(*groups()[group].exchange(), group);
}

void Model::visit_rows(Stream& stream, const DeviceBatch& batch, size_t group) {
  groups()[group].visit_rows(stream, batch.bags(group), network_.vector_gradients(group), state_,
                             training_.embedding_regularizer);
}

void Model::start_update(Stream& stream, const DeviceBatch& batch) {
  if (!policy_.needs_norm()) stream.run(DecideUpdate{state_, policy_});
  Stream& side = stream.beside();
  side.follow(stream);
  for (size_t group = 0; group < groups().size() && !placement().is_shared; ++group)
    visit_rows(side, batch, group);
  for_exchanges([&](TableExchange& exchange, size_t group) {
    exchange.start_return(side, batch.bags(group).rank_bags(), network_.vector_gradients(group),
                          state_);
  });
}

void Model::finish_update(Stream& stream, const DeviceBatch& batch) {
  Stream& side = stream.beside();
  const bool is_shared = placement().is_shared;
  Collectives* collectives = placement().collectives;
  const float regularizer = training_.embedding_regularizer;
  // Every rank sees one loss and one norm, and so makes the same decision.
  const AllReduce<double> totals{&state_->batch_loss, 2};
  const auto regularize_replicated = [&](TableExchange& exchange, size_t /*group*/) {
    if (regularizer != 0) stream.run(exchange.regularize_replicated(regularizer, state_));
  };
  Collectives::Ticket last = 0;
  if (is_shared) {
    // For the replicated tables' gradients, which are summed with the last dense ones.
    stream.follow(side);
    for_exchanges([&](TableExchange& exchange, size_t group) {
      returns_[group] = exchange.finish_return(side, batch.global_samples());
    });
    last = dense().sum_group(stream, dense().last_group());
    if (!policy_.needs_norm()) last = collectives->queue(stream, totals);
    for (size_t group = 0; group < groups().size(); ++group) {
      collectives->join(side, returns_[group]);
      visit_rows(side, batch, group);
    }
  }
  if (policy_.needs_norm()) {
    stream.follow(side);
    if (is_shared) collectives->join(stream, last);
    for_exchanges(regularize_replicated);
    stream.run(dense().squares(state_));
    for_exchanges([&](TableExchange& exchange, size_t /*group*/) {
      if (placement().rank == 0) stream.run(exchange.replicated_squares(state_));
    });
    if (is_shared) collectives->run(stream, totals);
    stream.run(DecideUpdate{state_, policy_});
    side.follow(stream);
    for (size_t group = 0; group < groups().size(); ++group) {
      side.run(groups()[group].row_update(batch.bags(group), network_.vector_gradients(group),
                                          UpdateRows::kApply, state_, regularizer));
    }
  }
  dense().update(stream, state_);
  if (!policy_.needs_norm()) for_exchanges(regularize_replicated);
  for_exchanges([&](TableExchange& exchange, size_t /*group*/) {
    stream.run(exchange.replicated_update(state_));
  });
  if (is_shared) collectives->join(stream, last);
  stream.follow(side);
}

StepState Model::state(Stream& stream) const {
  StepState state;
  stream.download_bytes(&state, state_, sizeof state);
  return state;
}

int64_t Model::flops_per_sample() const {
  int64_t weights = 0;
  for (const Parameter& tensor : dense().tensors()) {
    if (tensor.role == Parameter::kMatrix)
      weights += tensor.uses * tensor.shape[0] * tensor.shape[1];
  }
  return 6 * weights;
}

}  // namespace hotrow
