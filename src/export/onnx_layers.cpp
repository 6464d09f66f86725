#include "export/onnx_layers.h"

#include <fmt/format.h>

#include <functional>
#include <numeric>

namespace hotrow {
namespace {

class LayerWriter {
 public:
  using Value = OnnxGraph::Value;

  LayerWriter(OnnxGraph& graph, const ExportedModel& model)
      : graph_(graph), weights_(model.weights), config_(model.config()), dim_(model.dim()) {}

  /// [batch, labels].
  Value logits(const OnnxFeatures& features) {
    const Flow dense = dense_vector(features);
    std::vector<Flow> vectors = {dense};
    for (const Value& pooled : features.pooled) vectors.push_back({pooled, dim_});
    const Flow x0 = join(vectors);
    const Flow interacted = interact(dense, x0);
    const Flow top = config_.is_parallel() ? join({interacted, hidden(x0)}) : hidden(interacted);
    return linear(top, "over_arch.model.1", config_.labels).value;
  }

 private:
  /// [batch, width].
  struct Flow {
    Value value;
    int64_t width;
  };

  Value tensor(const std::string& name, const OnnxGraph::Shape& shape) {
    const int64_t values = std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
    const auto bytes = weights_.dense_tensor(name, values).bytes;
    return graph_.weights(name, shape, [bytes](ByteSink sink) { sink(bytes); });
  }

  Flow join(const std::vector<Flow>& parts) {
    std::vector<Value> values;
    int64_t width = 0;
    for (const Flow& part : parts) {
      values.push_back(part.value);
      width += part.width;
    }
    return {graph_.op("Concat", values, {{"axis", 1}}), width};
  }

  /// `bias` may be empty.
  Flow product(const Flow& x, const std::string& weight, const std::string& bias, int64_t width) {
    std::vector<Value> inputs = {x.value, tensor(weight, {width, x.width})};
    if (!bias.empty()) inputs.push_back(tensor(bias, {width}));
    return {graph_.op("Gemm", inputs, {{"transB", 1}}), width};
  }

  Flow linear(const Flow& x, const std::string& name, int64_t width, bool has_bias = true) {
    return product(x, name + ".weight", has_bias ? name + ".bias" : "", width);
  }

  Flow mlp(Flow x, const std::string& name, std::span<const int64_t> widths,
           Normalization normalization = Normalization::kNone) {
    for (int number = 0; const int64_t width : widths) {
      const std::string layer = fmt::format("{}._mlp.{}", name, number++);
      x = linear(x, layer + "._linear", width, normalization != Normalization::kBatch);
      x.value = graph_.op("Relu", {normalize(x, layer + "._norm.", normalization)});
    }
    return x;
  }

  Value normalize(const Flow& x, const std::string& prefix, Normalization normalization) {
    if (normalization == Normalization::kNone) return x.value;
    const auto part = [&](const char* name) { return tensor(prefix + name, {x.width}); };
    const OnnxAttribute epsilon("epsilon", 1e-5F);
    if (normalization == Normalization::kLayer) {
      return graph_.op("LayerNormalization", {x.value, part("weight"), part("bias")}, {epsilon});
    }
    return graph_.op(
        "BatchNormalization",
        {x.value, part("weight"), part("bias"), part("running_mean"), part("running_var")},
        {epsilon});
  }

  Flow hidden(const Flow& x) {
    const std::span widths(config_.over_layers);
    return mlp(x, "over_arch.model.0", widths.first(widths.size() - 1), config_.normalization);
  }

  Flow dense_vector(const OnnxFeatures& features) {
    const auto bottom = [&](const Flow& x) {
      return mlp(x, "dense_arch.model", config_.dense_layers);
    };
    if (config_.dense_features > 0) return bottom({features.dense, config_.dense_features});
    // A constant, which runtimes compute once.
    const Flow learned = bottom({graph_.constant(std::vector{0.0F}, {1, 1}), 1});
    return {graph_.op("Expand", {learned.value, graph_.op("Shape", {features.pooled[0]})}), dim_};
  }

  Flow interact(const Flow& dense, const Flow& x0) {
    if (config_.interaction == InteractionType::kDcn) return cross(x0);
    if (config_.interaction == InteractionType::kProjection) return join({dense, project(x0)});
    return config_.vectors() == 1 ? dense : join({dense, pairwise_dots(x0)});
  }

  Flow cross(const Flow& x0) {
    Flow x = x0;
    for (int64_t layer = 0; layer < config_.dcn_layers; ++layer) {
      const auto name = [&](const char* part) {
        return fmt::format("inter_arch.crossnet.{}.{}", part, layer);
      };
      const bool is_full = config_.dcn_rank == 0;
      const Flow inner = is_full ? x : product(x, name("V_kernels"), "", config_.dcn_rank);
      const Flow gate =
          product(inner, name(is_full ? "kernels" : "W_kernels"), name("bias"), x0.width);
      x.value = graph_.op("Add", {graph_.op("Mul", {x0.value, gate.value}), x.value});
    }
    return x;
  }

  /// Each sample as a matrix.
  Value matrices(const Flow& x, int64_t rows) {
    return graph_.op("Reshape", {x.value, graph_.integers({0, rows, x.width / rows})});
  }

  Value flat_product(const Value& left, const Value& right) {
    return graph_.op("Flatten", {graph_.op("MatMul", {left, right})});
  }

  Flow pairwise_dots(const Flow& x0) {
    const int64_t count = config_.vectors();
    const Value vectors = matrices(x0, count);
    const Value turned =
        graph_.op("Transpose", {vectors}, {{"perm", std::vector<int64_t>{0, 2, 1}}});
    std::vector<int64_t> pairs;
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t j = i + 1; j < count; ++j) pairs.push_back(i * count + j);
    }
    return {graph_.op("Gather", {flat_product(vectors, turned), graph_.list(pairs)}, {{"axis", 1}}),
            std::ssize(pairs)};
  }

  Flow project(const Flow& x0) {
    const Flow left = mlp(x0, "inter_arch.interaction_branch1.model", config_.branch1_layers);
    const Flow right = mlp(x0, "inter_arch.interaction_branch2.model", config_.branch2_layers);
    const Value p = matrices(left, left.width / dim_);
    const Value q = matrices(right, dim_);
    return {flat_product(p, q), left.width / dim_ * (right.width / dim_)};
  }

  OnnxGraph& graph_;
  const SavedWeights& weights_;
  const ModelConfig& config_;
  int64_t dim_;
};

}  // namespace

void add_onnx_layers(OnnxGraph& graph, const ExportedModel& model, const OnnxFeatures& features) {
  const auto logits = LayerWriter(graph, model).logits(features);
  // ONNX Runtime's Sigmoid is off by up to 1e-7, which is too much for the rare click.
  const auto odds_against = graph.op("Exp", {graph.op("Neg", {logits})});
  const auto probabilities =
      graph.op("Reciprocal", {graph.op("Add", {odds_against, graph.float32(1)})});
  const std::vector<std::string>& labels = model.manifest.schema.labels;
  const auto add_outputs = [&](const OnnxGraph::Value& all, const char* suffix, const char* what) {
    for (int64_t i = 0; i < std::ssize(labels); ++i) {
      graph.output(labels[i] + suffix, graph.op("Gather", {all, graph.integer(i)}, {{"axis", 1}}),
                   what);
    }
  };
  add_outputs(probabilities, "", "The probability that this label is 1.");
  add_outputs(logits, "_logit", "The logarithm of its odds.");
}

}  // namespace hotrow
