#include "model/listing.h"
#include "model/onnx_writer.h"
#include "model/primitives/primitives.h"

namespace hotrow {
namespace {

class NextItemChoice final : public Primitive {
 public:
  NextItemChoice(Graph& graph, Value queries, Value candidates, double temperature)
      : sharpness_(static_cast<float>(1 / temperature)),
        losses_(graph.add_scratch(1, 1, Graph::ValueInfo::kFloatScratch, queries.rows)),
        sums_(graph.add_scratch(candidates.width, 1, Graph::ValueInfo::kFloatScratch,
                                candidates.rows)),
        total_(graph.add_buffer(sizeof(float))) {}

  bool keep_precise(Layout& /*layout*/) const override { return true; }

  void forward(Listing& list) const override {
    if (list.pass().trains()) return;
    list.add(MoveSteps{MoveSteps::kLast, list.part(queries().rows).jagged, list.value(queries()),
                       list.value(output)});
  }

  /// A block of steps at a time, so that their scores never leave the cache.
  void backward(Listing& list) const override {
    const DeviceStack::Part& steps = list.part(queries().rows);
    CandidateSoftmax op = list.stack(queries().rows).softmax();
    op.jagged = steps.jagged;
    op.queries = list.value(queries());
    op.next_items = list.value(inputs[1]);
    op.query_gradient = list.gradient(queries());
    op.next_item_gradient = list.gradient(inputs[1]);
    op.sharpness = sharpness_;
    op.state = list.step_state();
    op.global_steps = std::max<int64_t>(steps.share.all, 1);
    op.losses = list.value(losses_);
    const Matrix candidates = list.value(inputs[2]);
    const int64_t block_rows = list.block(NumberType::kFloat32).rows;
    for (op.first_step = 0; op.first_step < steps.rows; op.first_step += block_rows) {
      const int64_t rows = std::min(block_rows, steps.rows - op.first_step);
      const auto own = [&](const Matrix& all) {
        return all.shifted(op.first_step * all.stride).top(rows);
      };
      op.scores = list.block(NumberType::kFloat32).top(rows);
      op.score_gradient = list.block(op.type()).top(rows);
      list.add(Product{.a = own(op.queries), .b = candidates, .c = op.scores, .transpose_b = true});
      list.add(op);
      list.add(Product{.a = op.score_gradient,
                       .b = candidates,
                       .c = own(op.query_gradient),
                       .accumulate = true});
      list.add(Product{.a = op.score_gradient,
                       .b = own(op.queries),
                       .c = list.value(sums_),
                       .transpose_a = true,
                       .accumulate = op.first_step > 0});
    }
    list.add(CopyMatrix{list.value(sums_), list.gradient(inputs[2])});
    list.add(BiasGradient{{}, op.losses, list.buffer<float>(total_)});
    list.add(RecordStepLoss{list.step_state(), list.buffer<float>(total_),
                            1.0 * list.pass().global_samples() / op.global_steps});
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    OnnxGraph& model = onnx.model;
    const std::string& mask = onnx.mask(queries().rows);
    const std::string left = model.op("CumSum", {mask, model.integer(1)}, {{"reverse", 1}});
    const std::string is_last =
        model.op("Equal", {model.op("Mul", {left, mask}), model.float32(1)});
    const std::string last = model.op(
        "Where", {onnx.unsqueeze(is_last, 2), onnx.sequences(queries()), model.float32(0)});
    return model.op("ReduceSum", {last, model.integers({1})}, {{"keepdims", 0}});
  }

 private:
  Value queries() const { return inputs[0]; }

  float sharpness_;
  Value losses_;
  Value sums_;  ///< The candidates' gradients, in fp32.
  int total_;
};

}  // namespace

Value choose_next_item(Graph& graph, Value queries, Value next_items, Value candidates,
                       double temperature) {
  return graph.add(std::make_unique<NextItemChoice>(graph, queries, candidates, temperature),
                   {queries, next_items, candidates}, {}, queries.width, Rows{});
}

}  // namespace hotrow
