// The primitives that are a small function of each sample's values.

#include "model/listing.h"
#include "model/onnx_writer.h"
#include "model/primitives/primitives.h"

namespace hotrow {
namespace {

class SampleFunction final : public Primitive {
 public:
  SampleFunction(MapSamples::Function function, float factor) : map_{function, factor} {}

  bool keep_precise(Layout& layout) const override {
    layout.keep_precise(inputs[0]);
    return true;
  }

  void forward(Listing& list) const override { list.add(map_in(list)); }

  void backward(Listing& list) const override {
    const Value x = inputs[0];
    if (list.gradient(x).data == nullptr) return;
    list.add(
        MapSamplesBackward{map_in(list), list.gradient(output), list.gradient(x), list.adds_to(x)});
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    OnnxGraph& model = onnx.model;
    const std::string& x = onnx[inputs[0]];
    if (map_.function == MapSamples::kSoftmax) return model.op("Softmax", {x}, {{"axis", 1}});
    if (map_.function == MapSamples::kJointLogit) return joint_logit_to_onnx(model, x);
    return model.op("Mul", {x, model.float32(map_.factor)});
  }

 private:
  MapSamples map_in(const Listing& list) const {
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

  MapSamples map_;
};

Value apply(Graph& graph, MapSamples::Function function, Value x, float factor = 1) {
  return graph.add(std::make_unique<SampleFunction>(function, factor), {x}, {}, x.width);
}

}  // namespace

Value scale(Graph& graph, Value x, float factor) {
  return apply(graph, MapSamples::kScale, x, factor);
}

Value softmax(Graph& graph, Value x) {
  return apply(graph, MapSamples::kSoftmax, x);
}

Value joint_logit(Graph& graph, Value x) {
  return apply(graph, MapSamples::kJointLogit, x);
}

}  // namespace hotrow
