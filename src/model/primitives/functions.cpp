// The primitives that are a small function of each row's values.

#include "model/listing.h"
#include "model/onnx_writer.h"
#include "model/primitives/primitives.h"

namespace hotrow {
namespace {

class RowFunction final : public Primitive {
 public:
  RowFunction(MapRows::Function function, float factor) : map_{function, factor} {}

  bool keep_precise(Layout& layout) const override {
    layout.keep_precise(inputs[0]);
    return map_.function <= MapRows::kJointLogit;
  }

  void forward(Listing& list) const override { list.add(map_in(list)); }

  void backward(Listing& list) const override {
    const Value x = inputs[0];
    if (list.gradient(x).data == nullptr) return;
    list.add(MapRows{map_.function, map_.factor, list.value(x), list.gradient(x),
                     list.gradient(output), list.adds_to(x)});
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    OnnxGraph& model = onnx.model;
    const std::string& x = onnx[inputs[0]];
    if (map_.function == MapRows::kSoftmax) return model.op("Softmax", {x}, {{"axis", 1}});
    if (map_.function == MapRows::kJointLogit) return joint_logit_to_onnx(model, x);
    if (map_.function == MapRows::kScale) return model.op("Mul", {x, model.float32(map_.factor)});
    if (map_.function == MapRows::kSilu) return model.op("Mul", {x, model.op("Sigmoid", {x})});
    if (map_.function == MapRows::kStandardize) {
      return model.op("LayerNormalization", {x, model.list(std::vector(output.width, 1.0F))},
                      {{"epsilon", MapRows::kEpsilon}});
    }
    const std::string length = model.op("ReduceL2", {x}, {{"axes", std::vector<int64_t>{1}}});
    return model.op("Div", {x, model.op("Max", {length, model.float32(MapRows::kEpsilon)})});
  }

 private:
  MapRows map_in(const Listing& list) const {
    return {map_.function, map_.factor, list.value(inputs[0]), list.value(output)};
  }

  std::string joint_logit_to_onnx(OnnxGraph& model, const std::string& x) const {
    const auto columns = [&](int64_t first, int64_t end) {
      return model.op("Slice",
                      {x, model.integers({first}), model.integers({end}), model.integers({1})});
    };
    const std::string a = columns(0, 1), b = columns(1, 2);
    const std::string terms = model.op("Concat", {a, b, model.op("Add", {a, b})}, {{"axis", 1}});
    const std::string odds_against = model.op("ReduceLogSumExp", {model.op("Neg", {terms})},
                                              {{"axes", std::vector<int64_t>{1}}});
    std::vector<std::string> parts = {a, model.op("Neg", {odds_against})};
    if (output.width > 2) parts.push_back(columns(2, output.width));
    return model.op("Concat", parts, {{"axis", 1}});
  }

  MapRows map_;
};

class Multiply final : public Primitive {
 public:
  void forward(Listing& list) const override {
    list.add(MultiplyRows{list.value(inputs[0]), list.value(inputs[1]), list.value(output)});
  }

  void backward(Listing& list) const override {
    for (const int own : {0, 1}) {
      list.add(MultiplyRows{list.gradient(output), list.value(inputs[1 - own]),
                            list.gradient(inputs[own]), list.adds_to(inputs[own])});
    }
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    return onnx.model.op("Mul", {onnx[inputs[0]], onnx[inputs[1]]});
  }
};

class DropValues final : public Primitive {
 public:
  explicit DropValues(int64_t layer) : layer_(layer) {}

  void plan(Layout& layout) const override { layout.try_to_merge(inputs[0], output); }

  void forward(Listing& list) const override {
    if (!list.layout().is_merged(inputs[0], output))
      list.add(CopyMatrix{list.value(inputs[0]), list.value(output)});
    list.add_dropout(output, layer_);
  }

  void backward(Listing& list) const override {
    list.add_gradient_dropout(output, layer_);
    list.pass_gradient(output, inputs[0]);
  }

  std::string to_onnx(OnnxWriter& onnx) const override { return onnx[inputs[0]]; }

 private:
  int64_t layer_;
};

Value apply(Graph& graph, MapRows::Function function, Value x, float factor = 1) {
  return graph.add(std::make_unique<RowFunction>(function, factor), {x}, {}, x.width);
}

}  // namespace

Value scale(Graph& graph, Value x, float factor) {
  return apply(graph, MapRows::kScale, x, factor);
}

Value softmax(Graph& graph, Value x) {
  return apply(graph, MapRows::kSoftmax, x);
}

Value silu(Graph& graph, Value x) {
  return apply(graph, MapRows::kSilu, x);
}

Value standardize(Graph& graph, Value x) {
  return apply(graph, MapRows::kStandardize, x);
}

Value unit_length(Graph& graph, Value x) {
  return apply(graph, MapRows::kUnitLength, x);
}

Value multiply(Graph& graph, Value a, Value b) {
  return graph.add(std::make_unique<Multiply>(), {a, b}, {}, a.width);
}

Value dropout(Graph& graph, Value x, int64_t layer) {
  return graph.add(std::make_unique<DropValues>(layer), {x}, {}, x.width);
}

Value joint_logit(Graph& graph, Value x) {
  return apply(graph, MapRows::kJointLogit, x);
}

}  // namespace hotrow
