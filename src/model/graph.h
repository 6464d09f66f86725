#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "embedding/table_group.h"

// A network as plain data: values, weights, lookups and the primitives between them. It has no
// memory and no device. A Network compiles it for those, and export writes it as ONNX.

namespace hotrow {

class Layout;
class Lineage;
class Listing;
class OnnxWriter;

/// What the rows of a value are: the samples, or else a group's stack or one part of that.
struct Rows {
  int group = -1;
  int part = -1;

  bool are_samples() const { return group < 0; }
  auto operator<=>(const Rows&) const = default;
};

/// A matrix, usually with a row for each sample.
struct Value {
  int id = -1;
  int64_t width = 0;
  Rows rows;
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
  /// Says what the columns of its output and of its weights stand for. By default the output's are
  /// those of its first input that is as wide.
  virtual void trace(Lineage& lineage) const;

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
    Rows rows;
  };
  /// Some of the dense features: of a batch's samples, or for a stack those of its items.
  struct Given {
    Value value;
    int64_t first_column = 0;
  };
  /// The values of a next-item network that are of use outside it.
  struct NextItemValues {
    Value steps;                ///< The item tower's output for the steps,
    Value items;                ///< and for the candidates.
    Value item_vectors;         ///< The latter at length 1.
    std::optional<Value> user;  ///< What the user's features add to each step.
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
  Value dense_features(int64_t count, int64_t first = 0, Rows rows = {});
  /// A group whose lookups have a row for each item of these parts.
  size_t add_stack(int64_t dim, std::vector<StackPart> parts);
  /// To a stack, or else to the group of this width.
  TableId add_table(int64_t dim, Table table, std::optional<size_t> stack = {});
  /// The lookups' vectors, side by side.
  Value look_up(size_t group, const std::vector<Lookup>& lookups);

  /// Tensors are seeded by the order in which they are declared.
  Weight declare(const std::string& name, std::vector<int64_t> shape, Initializer initializer,
                 std::optional<TensorSpec::Role> role = {});
  /// A matrix that is neither trained nor saved. Returns its number.
  int add_constant(Constant constant);
  Value add_scratch(int64_t width, int64_t parts = 1, ValueInfo::Kind kind = ValueInfo::kScratch,
                    Rows rows = {});
  /// A value between two steps of one primitive.
  Value add_inner(int64_t width) { return add_value({.width = width}); }
  /// Memory that does not depend on the batch. Returns its number.
  int add_buffer(int64_t bytes);
  /// Appends a primitive that reads these, and returns its output. That has the rows of the first
  /// input, unless others are given.
  Value add(std::unique_ptr<Primitive> primitive, std::vector<Value> inputs,
            const std::vector<Weight>& weights, int64_t output_width,
            std::optional<Rows> rows = {});
  /// The logits. Every value must lead to them.
  void set_output(Value logits) { output_ = logits; }
  /// In place of logits. The primitive that makes `users` has the loss in its backward pass.
  void set_output(Value users, const NextItemValues& values) {
    output_ = users;
    next_item_ = values;
  }

  const std::vector<TableGroup>& groups() const { return groups_; }
  const std::vector<Given>& given() const { return given_; }
  const std::vector<ValueInfo>& values() const { return values_; }
  const std::vector<TensorSpec>& tensors() const { return tensors_; }
  const TensorSpec& operator[](Weight weight) const { return tensors_[weight.id]; }
  const std::vector<Constant>& constants() const { return constants_; }
  const std::vector<int64_t>& buffers() const { return buffers_; }
  const std::vector<std::unique_ptr<Primitive>>& primitives() const { return primitives_; }
  Value output() const { return output_; }
  const std::optional<NextItemValues>& next_item() const { return next_item_; }
  const StackPart& part_of(Rows rows) const { return groups_[rows.group].stack[rows.part]; }
  bool has_stacks() const;
  /// There must be one.
  TableId table_named(const std::string& tensor_name) const;
  /// The most rows that such a value can have.
  int64_t most_rows(Rows rows, const BatchCapacity& capacity) const;

 private:
  Value add_value(ValueInfo info);
  size_t add_group(int64_t dim);

  std::vector<TableGroup> groups_;
  std::vector<Given> given_;
  std::vector<ValueInfo> values_;
  std::vector<TensorSpec> tensors_;
  std::vector<Constant> constants_;
  std::vector<int64_t> buffers_;
  std::vector<std::unique_ptr<Primitive>> primitives_;
  Value output_;
  std::optional<NextItemValues> next_item_;
  int64_t member_ = 0;
};

}  // namespace hotrow
