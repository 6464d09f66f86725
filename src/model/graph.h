#pragma once

#include <memory>
#include <string>
#include <vector>

#include "embedding/table_group.h"

// A network as plain data: values, weights, lookups and the primitives between them. It has no
// memory and no device. A Network compiles it for those, and export writes it as ONNX.

namespace hotrow {

class Layout;
class Listing;
class OnnxWriter;

/// A matrix with a row for each sample.
struct Value {
  int id = -1;
  int64_t width = 0;
};

struct Initializer {
  enum Kind { kUniform, kNormal, kConstant } kind = kUniform;
  double scale = 0;            ///< The bound, the standard deviation, or the value.
  std::vector<float> offsets;  ///< If there are any, one is added to each value of a vector.
};

/// A dense tensor that a model saves.
struct TensorSpec {
  enum Role {
    kMatrix,
    kVector,     ///< Whatever shape files give it.
    kStatistic,  ///< A vector whose gradient stays 0, so that no optimiser moves it.
  };

  std::string name;
  std::vector<int64_t> shape;
  Initializer initializer;
  Role role = kMatrix;
  int uses = 0;  ///< The primitives that read it.
};

/// One of a graph's tensors, or none.
struct Weight {
  int id = -1;

  explicit operator bool() const { return id >= 0; }
};

/// One step of a network, with its forward pass, its backward pass and its ONNX form. It computes
/// nothing itself, but lists operations.
class Primitive {
 public:
  virtual ~Primitive() = default;

  /// Says which of its values may share memory.
  virtual void plan(Layout& /*layout*/) const {}
  /// Prepares to write its output in fp32 at any precision, as logits need. False if it cannot.
  virtual bool keep_precise(Layout& /*layout*/) const { return false; }
  virtual void forward(Listing& list) const = 0;
  /// From its output's gradient, which it may change, to those of its inputs and weights.
  virtual void backward(Listing& list) const = 0;
  /// Returns the name of its output.
  virtual std::string to_onnx(OnnxWriter& onnx) const = 0;

  std::vector<Value> inputs;
  Value output;
};

class Graph {
 public:
  struct ValueInfo {
    enum Kind {
      kResult,    ///< Of a primitive.
      kGiven,     ///< By a batch. It has no gradient.
      kLookedUp,  ///< The vectors of neighbouring lookups of one group.
      kScratch,   ///< A primitive's own, with no gradient.
      kFloatScratch,
    };

    Kind kind = kResult;
    int64_t width = 0;
    int64_t parts = 1;  ///< A scratch's row has this many of that width, each aligned.
    int producer = -1;
    std::vector<int> readers;
    size_t group = 0;
    int64_t first_lookup = 0;
  };
  /// What a batch gives: its dense features, or else the weights of a sequence's ids.
  struct Given {
    Value value;
    std::optional<int64_t> weights_of;
  };
  struct TableId {
    size_t group;
    int64_t table;
  };
  struct Constant {
    int64_t rows, cols;
    std::vector<float> values;
  };

  /// All tables get the row type and the multi-hot bags of `first`, which becomes group 0.
  explicit Graph(TableGroup first) : groups_{std::move(first)} {}

  /// Tensors and tables that are added from now on belong to this member, and are named for it.
  void start_member(int64_t member) { member_ = member; }
  /// What a tensor of a lone network is called in a member. The first keeps the plain names.
  static std::string name_in_member(const std::string& name, int64_t member);

  /// With no features it is one column of zeros, since a product needs some depth.
  Value dense_features(int64_t count);
  TableId add_table(int64_t dim, Table table);
  /// The lookups' vectors, side by side.
  Value look_up(size_t group, const std::vector<Lookup>& lookups);
  /// [length, dim] for each sample: the rows of a bag's last ids in order, then zeros.
  Value look_up_sequence(int64_t feature, TableId table, int64_t length);
  /// [length] for each sample: the weights of those ids, then zeros.
  Value id_weights(int64_t feature, int64_t length);

  /// Tensors are seeded by the order in which they are declared.
  Weight declare(const std::string& name, std::vector<int64_t> shape, Initializer initializer,
                 std::optional<TensorSpec::Role> role = {});
  /// A matrix that is neither trained nor saved. Returns its number.
  int add_constant(Constant constant);
  Value add_scratch(int64_t width, int64_t parts = 1, ValueInfo::Kind kind = ValueInfo::kScratch);
  /// A value between two steps of one primitive.
  Value add_inner(int64_t width) { return add_value({.width = width}); }
  /// Memory that does not depend on the batch. Returns its number.
  int add_buffer(int64_t bytes);
  /// Appends a primitive that reads these, and returns its output.
  Value add(std::unique_ptr<Primitive> primitive, std::vector<Value> inputs,
            const std::vector<Weight>& weights, int64_t output_width);
  /// The logits. Every value must lead to them.
  void set_output(Value logits) { output_ = logits; }

  const std::vector<TableGroup>& groups() const { return groups_; }
  const std::vector<Given>& given() const { return given_; }
  const std::vector<ValueInfo>& values() const { return values_; }
  const std::vector<TensorSpec>& tensors() const { return tensors_; }
  const TensorSpec& operator[](Weight weight) const { return tensors_[weight.id]; }
  const std::vector<Constant>& constants() const { return constants_; }
  const std::vector<int64_t>& buffers() const { return buffers_; }
  const std::vector<std::unique_ptr<Primitive>>& primitives() const { return primitives_; }
  Value output() const { return output_; }

 private:
  Value add_value(ValueInfo info);

  std::vector<TableGroup> groups_;
  std::vector<Given> given_;
  std::vector<ValueInfo> values_;
  std::vector<TensorSpec> tensors_;
  std::vector<Constant> constants_;
  std::vector<int64_t> buffers_;
  std::vector<std::unique_ptr<Primitive>> primitives_;
  Value output_;
  int64_t member_ = 0;
};

}  // namespace hotrow
