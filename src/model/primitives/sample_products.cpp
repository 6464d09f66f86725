// The primitives that take each sample's row as a small matrix, and multiply those.

#include "model/lineage.h"
#include "model/listing.h"
#include "model/onnx_writer.h"
#include "model/primitives/primitives.h"

namespace hotrow {
namespace {

struct PerSample {
  Matrix first;
  int64_t step;
  int64_t samples;
  bool transposed = false;

  PerSample(const Matrix& all, int64_t rows, int64_t cols, int64_t stride)
      : first{all.data, all.type, rows, cols, stride}, step(all.stride), samples(all.rows) {}
  PerSample(const Matrix& all, int64_t rows)
      : PerSample(all, rows, all.cols / rows, all.cols / rows) {}

  PerSample transpose() const {
    PerSample result = *this;
    result.transposed = true;
    return result;
  }
};

Product per_sample_product(const PerSample& a, const PerSample& b, const PerSample& c,
                           bool accumulate = false) {
  return {.a = a.first,
          .b = b.first,
          .c = c.first,
          .transpose_a = a.transposed,
          .transpose_b = b.transposed,
          .accumulate = accumulate,
          .count = c.samples,
          .a_step = a.step,
          .b_step = b.step,
          .c_step = c.step};
}

class PairDots final : public Primitive {
 public:
  PairDots(Graph& graph, int64_t vectors)
      : vectors_(vectors), squares_(graph.add_scratch(vectors, vectors)) {}

  void forward(Listing& list) const override {
    const PerSample vectors(list.value(inputs[0]), vectors_);
    list.add(per_sample_product(vectors, vectors.transpose(), squares(list)));
    list.add(pairs_in(list, list.value(output)));
  }

  void backward(Listing& list) const override {
    const Value x = inputs[0];
    if (list.gradient(x).data == nullptr) return;
    list.add(UnpackPairs{pairs_in(list, list.gradient(output))});
    list.add(per_sample_product(squares(list), {list.value(x), vectors_},
                                {list.gradient(x), vectors_}, list.adds_to(x)));
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    OnnxGraph& model = onnx.model;
    const std::string vectors = onnx.matrices(inputs[0], vectors_);
    const std::string turned =
        model.op("Transpose", {vectors}, {{"perm", std::vector<int64_t>{0, 2, 1}}});
    std::vector<int64_t> pairs;
    for (int64_t i = 0; i < vectors_; ++i) {
      for (int64_t j = i + 1; j < vectors_; ++j) pairs.push_back(i * vectors_ + j);
    }
    const std::string all = model.op("Flatten", {model.op("MatMul", {vectors, turned})});
    return model.op("Gather", {all, model.list(pairs)}, {{"axis", 1}});
  }

  void trace(Lineage& lineage) const override {
    const Lineage::Keys& x = lineage.of(inputs[0]);
    const size_t dim = x.size() / vectors_;
    Lineage::Keys& pairs = lineage.of(output) = {};
    for (size_t i = 0; i < x.size(); i += dim) {
      for (size_t j = i + dim; j < x.size(); j += dim) pairs.push_back(x[i] + x[j]);
    }
  }

 private:
  PerSample squares(const Listing& list) const {
    const Matrix all = list.value(squares_);
    return {all, vectors_, vectors_, all.cols / vectors_};
  }
  PackPairs pairs_in(const Listing& list, const Matrix& pairs) const {
    const Matrix all = list.value(squares_);
    return {all, pairs, vectors_, all.cols / vectors_};
  }

  int64_t vectors_;
  Value squares_;  ///< The dot products, and later their gradients.
};

class SampleProduct final : public Primitive {
 public:
  SampleProduct(int64_t rows, int64_t depth) : rows_(rows), depth_(depth) {}

  void forward(Listing& list) const override {
    list.add(per_sample_product({list.value(inputs[0]), rows_}, {list.value(inputs[1]), depth_},
                                {list.value(output), rows_}));
  }

  void backward(Listing& list) const override {
    const Value a = inputs[0], b = inputs[1];
    const PerSample gradient(list.gradient(output), rows_);
    if (list.gradient(a).data != nullptr) {
      list.add(per_sample_product(gradient, PerSample(list.value(b), depth_).transpose(),
                                  {list.gradient(a), rows_}, list.adds_to(a)));
    }
    if (list.gradient(b).data != nullptr) {
      list.add(per_sample_product(PerSample(list.value(a), rows_).transpose(), gradient,
                                  {list.gradient(b), depth_}, list.adds_to(b)));
    }
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    const std::string a = onnx.matrices(inputs[0], rows_);
    const std::string b = onnx.matrices(inputs[1], depth_);
    return onnx.model.op("Flatten", {onnx.model.op("MatMul", {a, b})});
  }

 private:
  int64_t rows_;
  int64_t depth_;
};

}  // namespace

Value pair_dots(Graph& graph, Value x, int64_t vectors) {
  return graph.add(std::make_unique<PairDots>(graph, vectors), {x}, {},
                   vectors * (vectors - 1) / 2);
}

Value multiply_samples(Graph& graph, Value a, Value b, int64_t depth) {
  const int64_t rows = a.width / depth;
  return graph.add(std::make_unique<SampleProduct>(rows, depth), {a, b}, {},
                   rows * (b.width / depth));
}

}  // namespace hotrow
