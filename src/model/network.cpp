#include "model/network.h"

namespace hotrow {

Network::Network(MemoryPool& pool, Weights& weights, const BatchCapacity& capacity, bool trains)
    : weights_(weights),
      graph_(weights.graph()),
      list_(pool, graph_, weights.dense(), capacity, trains) {}

void Network::queue(Stream& stream, const DeviceBatch& batch, bool training,
                    absl::FunctionRef<void()> work) const {
  batch.settle(stream);
  // Collectives are kept out of recordings, and batches of sequences differ too much to share one.
  if (weights_.placement().is_shared || graph_.has_stacks()) return work();
  stream.replay(batch.replay_key(training), work);
}

void Network::predict(Stream& stream, const DeviceBatch& batch) {
  queue(stream, batch, false, [&] { run_pass(stream, batch, nullptr); });
}

std::vector<float> Network::logits(Stream& stream, int64_t samples) const {
  return download_matrix(stream, list_.value(graph_.output()).top(samples));
}

void Network::list_forward(const DeviceBatch& batch) {
  for (size_t group = 0; group < graph_.groups().size() && !weights_.placement().is_shared; ++group)
    list_.add(batch.bags(group).pool_into(list_.vectors(group)));
  const auto is_looked_up = [&](const Value& input) {
    return graph_.values()[input.id].kind == Graph::ValueInfo::kLookedUp;
  };
  for (bool has_vectors = false; const auto& primitive : graph_.primitives()) {
    if (!has_vectors && std::ranges::any_of(primitive->inputs, is_looked_up)) {
      has_vectors = true;
      list_.pass().mark_vectors_needed();
    }
    primitive->forward(list_);
  }
}

void Network::list_backward(Loss loss) {
  loss.logits = list_.value(graph_.output());
  loss.gradient = list_.gradient(graph_.output());
  if (!graph_.next_item()) list_.add(loss);
  const std::span order(list_.layout().backward_order());
  const size_t first_part = list_.layout().steps_to_vector_gradients();
  for (const int step : order.first(first_part)) graph_.primitives()[step]->backward(list_);
  list_.pass().mark_vector_gradients_made();
  for (const int step : order.subspan(first_part)) graph_.primitives()[step]->backward(list_);
}

void Network::run_pass(Stream& stream, const DeviceBatch& batch, const Training* training) {
  const bool is_shared = weights_.placement().is_shared;
  list_.begin(batch, training != nullptr ? training->dropout : Dropout{});
  list_.pass().begin(training != nullptr, batch.global_samples(),
                     is_shared || &stream.beside() != &stream);
  list_forward(batch);
  if (training != nullptr) list_backward(training->loss);

  kept_ = batch.given();
  kept_.push_back(list_.value(graph_.output()));
  std::ranges::copy(list_.homes_of_vector_gradients(), std::back_inserter(kept_));
  if (is_shared) std::ranges::copy(list_.homes_of_vectors(), std::back_inserter(kept_));
  if (graph_.has_stacks()) kept_.clear();
  // A rank with no samples computes nothing, but has looked the candidates up.
  for (const Matrix& gradient : list_.homes_of_vector_gradients()) {
    if (batch.samples() == 0 && graph_.next_item()) stream.zero(gradient.data, gradient.bytes());
  }
  const size_t exchanges = is_shared ? weights_.groups().size() : 0;
  for (size_t group = 0; group < exchanges; ++group)
    weights_.groups()[group].exchange()->start_pooling(stream, batch.bags(group).rank_bags());
  const auto receive_vectors = [&] {
    for (size_t group = 0; group < exchanges; ++group) {
      weights_.groups()[group].exchange()->finish_pooling(stream, batch.bags(group).rank_bags(),
                                                          list_.vectors(group));
    }
  };
  const auto after_vector_gradients = [&] {
    if (training != nullptr) training->after_vector_gradients();
  };
  list_.pass().run(stream, batch.samples(), kept_, {receive_vectors, after_vector_gradients});
}

}  // namespace hotrow
