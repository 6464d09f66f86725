// The primitives that put values together.

#include "model/lineage.h"
#include "model/listing.h"
#include "model/onnx_writer.h"
#include "model/primitives/primitives.h"

namespace hotrow {
namespace {

/// A part of a Join. It does nothing where its input can be made in its place.
class Copy final : public Primitive {
 public:
  void plan(Layout& layout) const override { layout.try_to_merge(inputs[0], output); }

  bool keep_precise(Layout& layout) const override {
    layout.keep_precise(inputs[0]);
    return true;
  }

  void forward(Listing& list) const override {
    if (!list.layout().is_merged(inputs[0], output))
      list.add(CopyMatrix{list.value(inputs[0]), list.value(output)});
  }
  void backward(Listing& list) const override { list.pass_gradient(output, inputs[0]); }
  std::string to_onnx(OnnxWriter& onnx) const override { return onnx[inputs[0]]; }
};

class Join final : public Primitive {
 public:
  void plan(Layout& layout) const override {
    for (int64_t first = 0; const Value& part : inputs)
      layout.place_within(part, output, std::exchange(first, first + part.width));
  }

  bool keep_precise(Layout& layout) const override {
    for (const Value& part : inputs) layout.keep_precise(part);
    return true;
  }

  void forward(Listing& /*list*/) const override {}
  void backward(Listing& /*list*/) const override {}

  std::string to_onnx(OnnxWriter& onnx) const override {
    std::vector<std::string> parts;
    for (const Value& part : inputs) {
      if (part.width > 0) parts.push_back(onnx[part]);
    }
    return onnx.model.op("Concat", parts, {{"axis", 1}});
  }

  void trace(Lineage& lineage) const override {
    Lineage::Keys& keys = lineage.of(output) = {};
    for (const Value& part : inputs) std::ranges::copy(lineage.of(part), std::back_inserter(keys));
  }
};

class Add final : public Primitive {
 public:
  void plan(Layout& layout) const override { layout.try_to_share_gradient(inputs[0], output); }

  bool keep_precise(Layout& layout) const override {
    for (const Value& term : inputs) layout.keep_precise(term);
    return true;
  }

  void forward(Listing& list) const override {
    list.add(CopyMatrix{list.value(inputs[0]), list.value(output)});
    list.add(CopyMatrix{list.value(inputs[1]), list.value(output), true});
  }

  void backward(Listing& list) const override {
    for (const Value& term : inputs) list.pass_gradient(output, term);
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    return onnx.model.op("Add", {onnx[inputs[0]], onnx[inputs[1]]});
  }
};

/// A product with a constant matrix, which needs no kernel of its own.
class FixedProduct final : public Primitive {
 public:
  explicit FixedProduct(int constant) : constant_(constant) {}

  bool keep_precise(Layout& /*layout*/) const override { return true; }

  void forward(Listing& list) const override {
    list.add(Product{.a = list.value(inputs[0]),
                     .b = list.constant(constant_),
                     .c = list.value(output),
                     .transpose_b = true});
  }

  void backward(Listing& list) const override {
    if (list.gradient(inputs[0]).data == nullptr) return;
    list.add(Product{.a = list.gradient(output),
                     .b = list.constant(constant_),
                     .c = list.gradient(inputs[0]),
                     .accumulate = list.adds_to(inputs[0])});
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    return onnx.model.op("Gemm", {onnx[inputs[0]], onnx.constant(constant_)}, {{"transB", 1}});
  }

 private:
  int constant_;
};

}  // namespace

Value join(Graph& graph, const std::vector<Value>& parts) {
  std::vector<Value> copies;
  int64_t width = 0;
  for (const Value& part : parts) {
    copies.push_back(graph.add(std::make_unique<Copy>(), {part}, {}, part.width));
    width += part.width;
  }
  return graph.add(std::make_unique<Join>(), copies, {}, width);
}

Value add(Graph& graph, Value a, Value b) {
  return graph.add(std::make_unique<Add>(), {a, b}, {}, a.width);
}

Value sum_vectors(Graph& graph, Value x, int64_t width, int64_t copies) {
  Graph::Constant ones{width * copies, x.width};
  for (int64_t row = 0; row < ones.rows; ++row) {
    for (int64_t col = 0; col < ones.cols; ++col)
      ones.values.push_back(col % width == row % width ? 1 : 0);
  }
  return graph.add(std::make_unique<FixedProduct>(graph.add_constant(std::move(ones))), {x}, {},
                   width * copies);
}

}  // namespace hotrow
