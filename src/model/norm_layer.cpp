#include "model/norm_layer.h"

namespace hotrow {
namespace {

constexpr Initializer kOnes{Initializer::kConstant, 1};
constexpr Initializer kZeros{Initializer::kConstant, 0};

}  // namespace

NormLayer::NormLayer(const LayerResources& resources, const std::string& name, int64_t width,
                     Normalization kind)
    : weight_(&resources.parameters.declare(name + ".weight", {width}, kOnes)),
      bias_(&resources.parameters.declare(name + ".bias", {width}, kZeros)),
      input_(resources.activations(width)) {
  MemoryPool& pool = resources.pool;
  if (kind == Normalization::kLayer) {
    by_row_ = pool.matrix(&MemoryPlan::activations, NumberType::kFloat32, resources.samples, 2);
    return;
  }
  running_mean_ =
      &resources.parameters.declare(name + ".running_mean", {width}, kZeros, Parameter::kStatistic);
  running_variance_ =
      &resources.parameters.declare(name + ".running_var", {width}, kOnes, Parameter::kStatistic);
  by_column_ = pool.array<float>(&MemoryPlan::activations, 2 * width);
  sums_ = pool.array<double>(&MemoryPlan::activations, 2 * width);
  gradient_totals_ = pool.array<float>(&MemoryPlan::activations, 2 * width);
}

NormInput NormLayer::standardized(int64_t rows) const {
  return {input(rows), by_row_.top(rows), by_column_};
}

ColumnStatistics NormLayer::statistics(ColumnStatistics::Action action,
                                       int64_t global_samples) const {
  return {.action = action,
          .cols = input_.cols,
          .sums = sums_,
          .samples = global_samples,
          .running_mean = running_mean_->master.row<float>(0),
          .running_variance = running_variance_->master.row<float>(0),
          .by_column = by_column_};
}

void NormLayer::forward(DensePass& pass, const Matrix& y) const {
  if (is_by_batch() && pass.trains()) {
    pass.add(SumColumns{input(y.rows), sums_});
    pass.add_batch_total(AllReduce<double>{sums_, 2 * y.cols});
    pass.add(statistics(ColumnStatistics::kUseBatch, pass.global_samples()));
  }
  pass.add(Normalize{standardized(y.rows), weight_->master.row<float>(0),
                     bias_->master.row<float>(0), y});
}

void NormLayer::backward(DensePass& pass, const Activation& y, float scale) const {
  const NormInput input = standardized(y.value.rows);
  const int64_t cols = y.value.cols;
  pass.add(BiasGradient{y.value, y.gradient, bias_->gradient.row<float>(0), scale});
  pass.add(NormWeightGradient{input, y.gradient, weight_->gradient.row<float>(0)});
  if (is_by_batch()) {
    // Copies, since the gradients themselves are summed over ranks later, with all the others.
    const Matrix total{gradient_totals_, NumberType::kFloat32, 1, cols, cols};
    pass.add(CopyMatrix{bias_->gradient, total});
    pass.add(CopyMatrix{weight_->gradient, total.shifted(cols)});
    pass.add_batch_total(AllReduce<float>{gradient_totals_, 2 * cols});
  }
  pass.add(NormBackward{input, weight_->master.row<float>(0), y.gradient, gradient_totals_,
                        pass.global_samples()});
}

void NormLayer::use_running_statistics(Stream& stream) const {
  if (is_by_batch()) stream.run(statistics(ColumnStatistics::kUseRunning, 0));
}

void NormLayer::update_running_statistics(Stream& stream, int64_t global_samples,
                                          const StepState* state) const {
  if (!is_by_batch()) return;
  ColumnStatistics update = statistics(ColumnStatistics::kUpdateRunning, global_samples);
  update.state = state;
  stream.run(update);
}

}  // namespace hotrow
