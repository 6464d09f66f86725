#include "model/dense_pass.h"

namespace hotrow {

void DensePass::begin(bool trains, int64_t global_samples) {
  trains_ = trains;
  global_samples_ = global_samples;
  operations_.clear();
  reads_.clear();
  gradients_.clear();
  totals_.clear();
}

void DensePass::add_reading(const Parameter& weight, Product product) {
  product.b = parameters_.weights_for_use(weight, reads_.size());
  reads_.push_back({operations_.size(), &weight});
  add(product);
}

void DensePass::add_gradient(const Parameter& weight, Product product) {
  product.c = parameters_.gradient_for_use(weight, gradients_.size());
  gradients_.push_back({operations_.size(), &weight});
  add(product);
}

void DensePass::run(Stream& stream, int64_t samples, std::span<const Matrix> kept) {
  if (samples == 0 && !gradients_.empty()) parameters_.zero_gradients(stream);
  if (parameters_.is_sharded()) return run_sharded(stream, samples > 0);
  // A tile cannot wait for a total over the whole batch.
  const bool is_done =
      samples == 0 || (totals_.empty() && stream.run_in_tiles({samples, operations_, kept}));
  run_replicated(stream, !is_done);
}

void DensePass::run_operation(Stream& stream, size_t operation, bool computes) {
  const auto add_up = [&](const auto& sum) {
    if (!computes) stream.zero(sum.values, sum.count * sizeof *sum.values);
    parameters_.collectives().run(stream, sum);
  };
  for (const auto& [next, total] : totals_) {
    if (next == operation && parameters_.is_shared()) std::visit(add_up, total);
  }
  if (computes) stream.run(operations_[operation]);
}

void DensePass::run_replicated(Stream& stream, bool computes) {
  auto gradient = gradients_.begin();
  for (size_t i = 0; i < operations_.size(); ++i) {
    run_operation(stream, i, computes);
    if (gradient == gradients_.end() || gradient->operation != i) continue;
    parameters_.sum_gradient(stream, *gradient->weight, 0);
    ++gradient;
  }
}

void DensePass::run_sharded(Stream& stream, bool has_samples) {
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
    run_operation(stream, i, has_samples);
    if (!makes_gradient) continue;
    gradients_[made].ticket = parameters_.sum_gradient(stream, *gradients_[made].weight, made);
    ++made;
  }
}

}  // namespace hotrow
