// The primitives that move values between stacks, samples and steps.

#include "model/listing.h"
#include "model/onnx_writer.h"
#include "model/primitives/primitives.h"

namespace hotrow {
namespace {

class PartOfStack final : public Primitive {
 public:
  explicit PartOfStack(int part) : part_(part) {}

  void forward(Listing& list) const override {
    list.add(CopyMatrix{within(list, list.value(inputs[0])), list.value(output)});
  }
  void backward(Listing& list) const override {
    list.add(CopyMatrix{list.gradient(output), within(list, list.gradient(inputs[0]))});
  }
  std::string to_onnx(OnnxWriter& /*onnx*/) const override {
    throw Error("An export has not looked up a part of a stack. This is a bug in hotrow.");
  }

 private:
  Matrix within(const Listing& list, const Matrix& stack) const {
    return stack.shifted(list.stack(inputs[0].rows).part(part_).first_row * stack.stride)
        .top(list.value(output).rows);
  }

  int part_;
};

class StepMover final : public Primitive {
 public:
  StepMover(MoveSteps::Action forward, MoveSteps::Action backward)
      : forward_(forward), backward_(backward) {}

  void forward(Listing& list) const override {
    list.add(MoveSteps{forward_, list.part(output.rows).jagged, list.value(inputs[0]),
                       list.value(output)});
  }
  void backward(Listing& list) const override {
    list.add(MoveSteps{backward_, list.part(output.rows).jagged, list.gradient(output),
                       list.gradient(inputs[0]), list.adds_to(inputs[0])});
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    OnnxGraph& model = onnx.model;
    const std::string mask = onnx.unsqueeze(onnx.mask(output.rows), 2);
    if (forward_ == MoveSteps::kSpread)
      return onnx.steps(model.op("Mul", {onnx.unsqueeze(onnx[inputs[0]], 1), mask}), output.width);
    const auto running = [&](const std::string& x) {
      return model.op("CumSum", {x, model.integer(1)});
    };
    const std::string sums = running(model.op("Mul", {onnx.sequences(inputs[0]), mask}));
    return onnx.steps(model.op("Div", {sums, model.op("Max", {running(mask), model.float32(1)})}),
                      output.width);
  }

 private:
  MoveSteps::Action forward_, backward_;
};

class PositionAdder final : public Primitive {
 public:
  PositionAdder(float scale, Weight positions) : scale_(scale), positions_(positions) {}

  void forward(Listing& list) const override {
    list.add(AddPositions{list.part(output.rows).jagged, list.value(inputs[0]), scale_,
                          list[positions_].master.row<float>(0), list.value(output)});
  }

  void backward(Listing& list) const override {
    const Matrix sums = list.pass().next_gradient(list[positions_]);
    const Value x = inputs[0];
    list.add(SumPositions{list.part(output.rows).jagged, list.gradient(output), sums.row<float>(0),
                          sums.cols / output.width});
    list.add(MapRows{MapRows::kScale, scale_, list.value(x), list.gradient(x),
                     list.gradient(output), list.adds_to(x)});
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    OnnxGraph& model = onnx.model;
    const std::string counts = model.op("CumSum", {onnx.mask(output.rows), model.integer(1)});
    // Padding before the first step gets -1, which is the last row.
    const std::string places =
        model.op("Sub", {model.cast(counts, OnnxType::kInt64), model.integer(1)});
    const std::string rows =
        model.op("Gather", {onnx.steps(onnx[positions_], output.width), places});
    return model.op("Add", {model.op("Mul", {onnx[inputs[0]], model.float32(scale_)}),
                            onnx.steps(rows, output.width)});
  }

 private:
  float scale_;
  Weight positions_;
};

class StepPooler final : public Primitive {
 public:
  StepPooler(Graph& graph, Value values)
      : weights_(graph.add_scratch(1, 1, Graph::ValueInfo::kFloatScratch, values.rows)),
        sums_(graph.add_scratch(values.width, 1, Graph::ValueInfo::kFloatScratch)) {}

  void forward(Listing& list) const override { list.add(pooling(list)); }

  void backward(Listing& list) const override {
    PoolSteps op = pooling(list);
    op.pooled_gradient = list.gradient(output);
    op.score_gradient = list.gradient(inputs[0]);
    op.value_gradient = list.gradient(inputs[1]);
    op.accumulate = list.adds_to(inputs[1]);
    list.add(op);
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    OnnxGraph& model = onnx.model;
    const std::string mask = onnx.unsqueeze(onnx.mask(inputs[0].rows), 2);
    const std::string scores =
        model.op("Where", {model.op("Greater", {mask, model.float32(0)}), onnx.sequences(inputs[0]),
                           model.float32(-1e30F)});
    const std::string weights =
        model.op("Mul", {model.op("Softmax", {scores}, {{"axis", 1}}), mask});
    return model.op("ReduceSum",
                    {model.op("Mul", {weights, onnx.sequences(inputs[1])}), model.integers({1})},
                    {{"keepdims", 0}});
  }

 private:
  PoolSteps pooling(const Listing& list) const {
    return {list.part(inputs[1].rows).jagged,
            list.value(inputs[0]),
            list.value(inputs[1]),
            list.value(weights_),
            list.value(output),
            list.value(sums_)};
  }

  Value weights_, sums_;
};

}  // namespace

Value part_of_stack(Graph& graph, Value stack, int part) {
  const Rows rows{stack.rows.group, part};
  return graph.add(std::make_unique<PartOfStack>(part), {stack}, {}, stack.width,
                   graph.part_of(rows).kind == StackPart::kSamples ? Rows{} : rows);
}

Value spread(Graph& graph, Value x, Rows steps) {
  return graph.add(std::make_unique<StepMover>(MoveSteps::kSpread, MoveSteps::kSum), {x}, {},
                   x.width, steps);
}

Value running_mean(Graph& graph, Value x) {
  return graph.add(
      std::make_unique<StepMover>(MoveSteps::kRunningMean, MoveSteps::kRunningMeanBackward), {x},
      {}, x.width);
}

Value add_positions(Graph& graph, Value x, float scale, Weight positions) {
  return graph.add(std::make_unique<PositionAdder>(scale, positions), {x}, {positions}, x.width);
}

Value pool_steps(Graph& graph, Value scores, Value values) {
  return graph.add(std::make_unique<StepPooler>(graph, values), {scores, values}, {}, values.width,
                   Rows{});
}

}  // namespace hotrow
