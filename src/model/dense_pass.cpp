#include "model/dense_pass.h"

#include <algorithm>

namespace hotrow {

void DensePass::begin(bool trains, int64_t global_samples, bool defers) {
  trains_ = trains;
  // A sharded weight's gradient has its buffer only in its turn.
  defers_ = defers && !parameters_.is_sharded();
  global_samples_ = global_samples;
  for (Operations* list : {&before_, &operations_, &after_update_}) list->clear();
  gradient_sums_.clear();
  gradients_taken_.assign(trains ? parameters_.tensors().size() : 0, 0);
  reads_.clear();
  gradients_.clear();
  totals_.clear();
}

void DensePass::add_reading(const Parameter& weight, Product product) {
  product.b = parameters_.weights_for_use(weight, reads_.size());
  if (product.transpose_b) product.b.cols = product.a.cols;
  if (parameters_.is_sharded(weight)) reads_.push_back({operations_.size(), &weight});
  add(product);
}

void DensePass::add_gradient(const Parameter& weight, Product product) {
  if (defers_ && weight.group == parameters_.last_group())
    return deferred_.push_back({&weight, product});
  product.c = parameters_.is_sharded(weight)
                  ? parameters_.gradient_for_use(weight, gradients_.size())
                  : next_gradient(weight);
  product.c.cols = product.b.cols;
  if (weight.uses < 2) gradients_.push_back({operations_.size(), &weight});
  add(product);
}

Matrix DensePass::next_gradient(const Parameter& tensor) {
  const int use = gradients_taken_[tensor.number]++;
  if (use == 0) return tensor.gradient;
  gradient_sums_.push_back({tensor.more_gradients[use - 1], tensor.gradient, true});
  return gradient_sums_.back().from;
}

void DensePass::mark_vector_gradients_made() {
  first_after_vector_gradients_ = operations_.size();
  defers_ = false;
  for (const auto& [weight, product] : deferred_) add_gradient(*weight, product);
  deferred_.clear();
}

void DensePass::run(Stream& stream, int64_t samples, std::span<const Matrix> kept,
                    const TableWork& tables) {
  if (samples == 0 && trains_) parameters_.zero_gradients(stream);
  for (const Operation& operation : before_) stream.run(operation);
  run_operations(stream, samples, kept, tables);
  if (samples == 0) return;
  for (const CopyMatrix& sum : gradient_sums_) stream.run(sum);
}

void DensePass::run_after_update(Stream& stream) const {
  for (const Operation& operation : after_update_) stream.run(operation);
}

void DensePass::run_operations(Stream& stream, int64_t samples, std::span<const Matrix> kept,
                               const TableWork& tables) {
  if (parameters_.is_sharded()) return run_sharded(stream, samples > 0, tables);
  const SamplePass whole{samples, operations_, kept};
  // A tile cannot wait for a total over the whole batch.
  if (samples == 0 || kept.empty() || !totals_.empty() || !stream.suits_tiles(whole))
    return run_replicated(stream, samples > 0, tables);
  tables.before_vectors();
  stream.run_in_tiles(whole);
  // Another rank may not be using tiles, so the collectives keep their order.
  run_replicated(stream, false, {[] {}, tables.after_vector_gradients});
}

void DensePass::run_operation(Stream& stream, size_t operation, bool computes,
                              const TableWork& tables) {
  if (operation == first_with_vectors_) tables.before_vectors();
  const auto add_up = [&](const auto& sum) {
    if (!computes) stream.zero(sum.values, sum.count * sizeof *sum.values);
    parameters_.collectives().run(stream, sum);
  };
  for (const auto& [next, total] : totals_) {
    if (next == operation && parameters_.is_shared()) std::visit(add_up, total);
  }
  if (computes) stream.run(operations_[operation]);
}

void DensePass::run_replicated(Stream& stream, bool computes, const TableWork& tables) {
  auto gradient = gradients_.begin();
  for (size_t i = 0; i < operations_.size(); ++i) {
    run_operation(stream, i, computes, tables);
    if (gradient != gradients_.end() && gradient->operation == i) {
      const size_t group = gradient++->weight->group;
      const auto is_of_group = [&](const Use& later) { return later.weight->group == group; };
      if (group != parameters_.last_group() &&
          std::none_of(gradient, gradients_.end(), is_of_group))
        parameters_.sum_group(stream, group);
    }
    if (trains_ && i + 1 == first_after_vector_gradients_) tables.after_vector_gradients();
  }
}

void DensePass::run_sharded(Stream& stream, bool has_samples, const TableWork& tables) {
  constexpr size_t kBuffers = DenseParameters::kBuffers;
  size_t read = 0;
  size_t made = 0;
  const auto gather = [&](size_t use) {
    if (use < reads_.size())
      reads_[use].ticket = parameters_.gather(stream, *reads_[use].weight, use);
  };
  gather(0);
  for (size_t i = 0; i < operations_.size(); ++i) {
    if (read < reads_.size() && reads_[read].operation == i) {
      parameters_.collectives().join(stream, reads_[read].ticket);
      gather(++read);
    }
    const bool makes_gradient = made < gradients_.size() && gradients_[made].operation == i;
    if (makes_gradient) {
      if (made >= kBuffers)
        parameters_.collectives().join(stream, gradients_[made - kBuffers].ticket);
      parameters_.clear_gradient_buffer(stream, *gradients_[made].weight, made, !has_samples);
    }
    run_operation(stream, i, has_samples, tables);
    if (makes_gradient) {
      gradients_[made].ticket =
          parameters_.scatter_gradient(stream, *gradients_[made].weight, made);
      ++made;
    }
    if (trains_ && i + 1 == first_after_vector_gradients_) tables.after_vector_gradients();
  }
}

}  // namespace hotrow
