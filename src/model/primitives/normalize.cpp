#include "model/listing.h"
#include "model/onnx_writer.h"
#include "model/primitives/primitives.h"

namespace hotrow {
namespace {

class Normalizer final : public Primitive {
 public:
  Normalizer(Graph& graph, const Norm& norm, int64_t width, std::optional<int64_t> dropout_layer)
      : norm_(norm), dropout_layer_(dropout_layer) {
    if (!is_by_batch()) {
      by_row_ = graph.add_scratch(2, 1, Graph::ValueInfo::kFloatScratch);
      return;
    }
    by_column_ = graph.add_buffer(2 * width * int64_t{sizeof(float)});
    sums_ = graph.add_buffer(2 * width * int64_t{sizeof(double)});
    gradient_totals_ = graph.add_buffer(2 * width * int64_t{sizeof(float)});
  }

  void plan(Layout& layout) const override { layout.try_to_share_gradient(inputs[0], output); }

  void forward(Listing& list) const override {
    DensePass& pass = list.pass();
    if (is_by_batch() && pass.trains()) {
      list.add(SumColumns{list.value(inputs[0]), list.buffer<double>(sums_)});
      pass.add_batch_total(AllReduce<double>{list.buffer<double>(sums_), 2 * output.width});
      list.add(statistics(list, ColumnStatistics::kUseBatch));
      pass.add_after_update(statistics(list, ColumnStatistics::kUpdateRunning));
    } else if (is_by_batch()) {
      pass.add_before(statistics(list, ColumnStatistics::kUseRunning));
    }
    list.add(Normalize{standardized(list), floats(list, norm_.weight), floats(list, norm_.bias),
                       list.value(output)});
    list.add_dropout(output, dropout_layer_);
  }

  void backward(Listing& list) const override {
    DensePass& pass = list.pass();
    const Matrix gradient = list.gradient(output);
    const Matrix of_bias = pass.next_gradient(list[norm_.bias]);
    const Matrix of_weight = pass.next_gradient(list[norm_.weight]);
    list.add(BiasGradient{list.value(output), gradient, of_bias.row<float>(0),
                          list.dropout_scale(dropout_layer_)});
    list.add(NormWeightGradient{standardized(list), gradient, of_weight.row<float>(0)});
    float* totals = is_by_batch() ? list.buffer<float>(gradient_totals_) : nullptr;
    if (is_by_batch()) {
      // Copies, since the gradients themselves are summed over ranks later, with all the others.
      const Matrix total{totals, NumberType::kFloat32, 1, output.width, output.width};
      list.add(CopyMatrix{of_bias, total});
      list.add(CopyMatrix{of_weight, total.shifted(output.width)});
      pass.add_batch_total(AllReduce<float>{totals, 2 * output.width});
    }
    list.add(NormBackward{standardized(list), floats(list, norm_.weight), gradient, totals,
                          pass.global_samples()});
    list.pass_gradient(output, inputs[0]);
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    std::vector<std::string> operands = {onnx[inputs[0]], onnx[norm_.weight], onnx[norm_.bias]};
    if (is_by_batch())
      operands.insert(operands.end(), {onnx[norm_.running_mean], onnx[norm_.running_variance]});
    const char* kind = is_by_batch() ? "BatchNormalization" : "LayerNormalization";
    return onnx.model.op("Relu", {onnx.model.op(kind, operands, {{"epsilon", 1e-5F}})});
  }

 private:
  static float* floats(const Listing& list, Weight weight) {
    return list[weight].master.row<float>(0);
  }
  bool is_by_batch() const { return static_cast<bool>(norm_.running_mean); }

  NormInput standardized(const Listing& list) const {
    if (!is_by_batch()) return {list.value(inputs[0]), list.value(by_row_)};
    return {list.value(inputs[0]), {}, list.buffer<float>(by_column_)};
  }

  ColumnStatistics statistics(Listing& list, ColumnStatistics::Action action) const {
    return {.action = action,
            .cols = output.width,
            .sums = list.buffer<double>(sums_),
            .samples = list.pass().global_samples(),
            .running_mean = floats(list, norm_.running_mean),
            .running_variance = floats(list, norm_.running_variance),
            .by_column = list.buffer<float>(by_column_),
            .state = list.step_state()};
  }

  Norm norm_;
  std::optional<int64_t> dropout_layer_;
  Value by_row_;
  // Each of these has two values for each column.
  int by_column_ = -1, sums_ = -1, gradient_totals_ = -1;
};

}  // namespace

Norm Norm::declare(Graph& graph, const std::string& name, int64_t width, bool is_by_batch) {
  constexpr Initializer kOnes{Initializer::kConstant, 1};
  constexpr Initializer kZeros{Initializer::kConstant, 0};
  Norm norm{graph.declare(name + ".weight", {width}, kOnes),
            graph.declare(name + ".bias", {width}, kZeros)};
  if (!is_by_batch) return norm;
  norm.running_mean =
      graph.declare(name + ".running_mean", {width}, kZeros, TensorSpec::kStatistic);
  norm.running_variance =
      graph.declare(name + ".running_var", {width}, kOnes, TensorSpec::kStatistic);
  return norm;
}

Value normalize(Graph& graph, Value x, const Norm& norm, std::optional<int64_t> dropout_layer) {
  return graph.add(std::make_unique<Normalizer>(graph, norm, x.width, dropout_layer), {x},
                   {norm.weight, norm.bias}, x.width);
}

}  // namespace hotrow
