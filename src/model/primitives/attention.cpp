#include "model/listing.h"
#include "model/onnx_writer.h"
#include "model/primitives/primitives.h"

namespace hotrow {
namespace {

class CausalAttention final : public Primitive {
 public:
  CausalAttention(Graph& graph, Rows steps, const AttentionForm& form)
      : form_(form),
        longest_(graph.part_of(steps).most),
        totals_(graph.add_scratch(form.heads, 1, Graph::ValueInfo::kFloatScratch, steps)) {}

  void forward(Listing& list) const override { list.add(operation(list)); }

  void backward(Listing& list) const override {
    list.add(AttentionBackward{
        operation(list), list.gradient(output), list.gradient(inputs[0]),
        form_.bias ? list.pass().next_gradient(list[form_.bias]).row<float>(0) : nullptr});
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    OnnxGraph& model = onnx.model;
    const std::string all =
        model.op("Reshape", {onnx.sequences(inputs[0]),
                             model.integers({0, 0, 3, form_.heads, output.width / form_.heads})});
    const auto turned = [&](const std::string& x, const std::vector<int64_t>& order) {
      return model.op("Transpose", {x}, {{"perm", order}});
    };
    const auto part = [&](int64_t number, const std::vector<int64_t>& order) {
      return turned(model.op("Gather", {all, model.integer(number)}, {{"axis", 2}}), order);
    };
    // These two are [batch, 1, queries, keys].
    const std::string mask = onnx.unsqueeze(onnx.mask(output.rows), 1);
    const std::string places =
        model.cast(model.op("CumSum", {mask, model.integer(2)}), OnnxType::kInt64);
    const std::string ahead =
        model.op("Sub", {onnx.unsqueeze(places, 2), onnx.unsqueeze(places, 3)});
    const std::string sees =
        model.op("And", {model.op("LessOrEqual", {ahead, model.integer(0)}),
                         model.op("Greater", {onnx.unsqueeze(mask, 2), model.float32(0)})});
    std::string scores =
        model.op("Mul", {model.op("MatMul", {part(0, {0, 2, 1, 3}), part(1, {0, 2, 3, 1})}),
                         model.float32(form_.scale)});
    if (form_.bias) {
      const std::string entries =
          model.op("Clip", {model.op("Add", {ahead, model.integer(longest_ - 1)}), model.integer(0),
                            model.integer(longest_ - 1)});
      scores = model.op("Add", {scores, model.op("Gather", {onnx[form_.bias], entries})});
    }
    const std::string mixed =
        model.op("MatMul", {weights_to_onnx(model, scores, sees), part(2, {0, 2, 1, 3})});
    return onnx.steps(turned(mixed, {0, 2, 1, 3}), output.width);
  }

 private:
  std::string weights_to_onnx(OnnxGraph& model, const std::string& scores,
                              const std::string& sees) const {
    if (!form_.is_pointwise)
      return model.op("Softmax", {model.op("Where", {sees, scores, model.float32(-1e30F)})},
                      {{"axis", 3}});
    const std::string gated = model.op("Mul", {scores, model.op("Sigmoid", {scores})});
    return model.op("Where",
                    {sees, model.op("Div", {gated, model.float32(static_cast<float>(longest_))}),
                     model.float32(0)});
  }

  Attention operation(const Listing& list) const {
    const DeviceStack::Part& steps = list.part(output.rows);
    return {.jagged = steps.jagged,
            .qkv = list.value(inputs[0]),
            .output = list.value(output),
            .heads = form_.heads,
            .longest = longest_,
            .is_pointwise = form_.is_pointwise,
            .scale = form_.scale,
            .bias = form_.bias ? list[form_.bias].master.row<float>(0) : nullptr,
            .totals = list.value(totals_),
            .pairs = steps.pairs};
  }

  AttentionForm form_;
  int64_t longest_;
  Value totals_;
};

}  // namespace

Value attention(Graph& graph, Value qkv, const AttentionForm& form) {
  return graph.add(std::make_unique<CausalAttention>(graph, qkv.rows, form), {qkv}, {form.bias},
                   qkv.width / 3);
}

}  // namespace hotrow
