// The primitives that multiply by weights.

#include <cmath>

#include "model/lineage.h"
#include "model/listing.h"
#include "model/onnx_writer.h"
#include "model/primitives/primitives.h"

namespace hotrow {
namespace {

void list_affine(Listing& list, const Affine& affine, const Matrix& x, const Matrix& y, bool relu) {
  Product product{.a = x, .c = y, .transpose_b = true, .relu = relu};
  if (affine.bias) {
    const Parameter& bias = list[affine.bias];
    product.bias = y.type == NumberType::kFloat32 ? bias.master.data : bias.rounded.data;
  }
  list.pass().add_reading(list[affine.weight], product);
}

/// From the gradient of x W^T to those of W and x.
void list_product_gradients(Listing& list, Weight weight, Value x, const Matrix& gradient) {
  list.pass().add_gradient(list[weight], {.a = gradient, .b = list.padded(x), .transpose_a = true});
  if (list.gradient(x).data == nullptr) return;
  list.pass().add_reading(list[weight],
                          {.a = gradient, .c = list.gradient(x), .accumulate = list.adds_to(x)});
}

std::string affine_to_onnx(OnnxWriter& onnx, const Affine& affine, const std::string& x) {
  std::vector<std::string> operands = {x, onnx[affine.weight]};
  if (affine.bias) operands.push_back(onnx[affine.bias]);
  return onnx.model.op("Gemm", operands, {{"transB", 1}});
}

class Linear final : public Primitive {
 public:
  Linear(const Affine& affine, Activation activation) : affine_(affine), activation_(activation) {}

  bool keep_precise(Layout& /*layout*/) const override { return !activation_.relu; }

  void forward(Listing& list) const override {
    list_affine(list, affine_, list.padded(inputs[0]), list.value(output), activation_.relu);
    list.add_dropout(output, activation_.dropout_layer);
  }

  /// A dropped output is 0, like one that the ReLU cut off, so no mask is needed here.
  void backward(Listing& list) const override {
    if (affine_.bias) {
      list.add(BiasGradient{activation_.relu ? list.value(output) : Matrix{}, list.gradient(output),
                            list.pass().next_gradient(list[affine_.bias]).row<float>(0),
                            list.dropout_scale(activation_.dropout_layer)});
    }
    list_product_gradients(list, affine_.weight, inputs[0], list.gradient(output));
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    const std::string sums = affine_to_onnx(onnx, affine_, onnx[inputs[0]]);
    return activation_.relu ? onnx.model.op("Relu", {sums}) : sums;
  }

  void trace(Lineage& lineage) const override {
    lineage.tie(affine_.weight, 1, inputs[0]);
    lineage.of(output) = lineage.of(affine_.weight, 0);
  }

 private:
  Affine affine_;
  Activation activation_;
};

class Cross final : public Primitive {
 public:
  Cross(Graph& graph, Weight down, const Affine& up, int64_t width)
      : down_(down),
        up_(up),
        narrow_(down ? graph.add_inner(graph[down].shape.front()) : Value{}),
        mixed_(graph.add_scratch(width)) {}

  void plan(Layout& layout) const override { layout.try_to_share_gradient(x(), output); }

  void forward(Listing& list) const override {
    if (down_) list_affine(list, {down_}, list.padded(x()), list.value(narrow_), false);
    list_affine(list, up_, list.padded(down_ ? narrow_ : x()), list.value(mixed_), false);
    list.add(
        CrossForward{list.value(x0()), list.value(mixed_), list.value(x()), list.value(output)});
  }

  void backward(Listing& list) const override {
    const bool is_first = x().id == x0().id;
    list.add(CrossBackward{.gradient = list.gradient(output),
                           .x0 = list.value(x0()),
                           .mixed = list.value(mixed_),
                           .x0_gradient = list.gradient(x0()),
                           .bias_gradient = list.pass().next_gradient(list[up_.bias]).row<float>(0),
                           .overwrite = !list.adds_to(x0()),
                           .x_is_x0 = is_first});
    if (!is_first) list.pass_gradient(output, x());
    list_product_gradients(list, up_.weight, down_ ? narrow_ : x(), list.value(mixed_));
    if (down_) list_product_gradients(list, down_, x(), list.gradient(narrow_));
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    const std::string inner = down_ ? affine_to_onnx(onnx, {down_}, onnx[x()]) : onnx[x()];
    const std::string gate = affine_to_onnx(onnx, up_, inner);
    return onnx.model.op("Add", {onnx.model.op("Mul", {onnx[x0()], gate}), onnx[x()]});
  }

  void trace(Lineage& lineage) const override {
    lineage.tie(down_ ? down_ : up_.weight, 1, x0());
    for (const Weight weight : {up_.weight, up_.bias}) lineage.tie(weight, 0, x0());
    lineage.of(output) = lineage.of(x0());
  }

 private:
  Value x0() const { return inputs[0]; }
  Value x() const { return inputs[1]; }

  Weight down_;
  Affine up_;
  Value narrow_;
  Value mixed_;  ///< up(down x), and later its gradient.
};

}  // namespace

Affine Affine::declare(Graph& graph, const std::string& name, int64_t inputs, int64_t outputs,
                       bool has_bias, std::vector<float> bias_offsets) {
  Initializer uniform{Initializer::kUniform, 1 / std::sqrt(static_cast<double>(inputs))};
  const Weight weight = graph.declare(name + ".weight", {outputs, inputs}, uniform);
  uniform.offsets = std::move(bias_offsets);
  return {weight, has_bias ? graph.declare(name + ".bias", {outputs}, uniform) : Weight{}};
}

Value linear(Graph& graph, Value x, const Affine& affine, Activation activation) {
  return graph.add(std::make_unique<Linear>(affine, activation), {x}, {affine.weight, affine.bias},
                   graph[affine.weight].shape.front());
}

Value cross(Graph& graph, Value x0, Value x, Weight down, const Affine& up) {
  return graph.add(std::make_unique<Cross>(graph, down, up, x0.width), {x0, x},
                   {down, up.weight, up.bias}, x0.width);
}

}  // namespace hotrow
