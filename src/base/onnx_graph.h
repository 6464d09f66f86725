#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "base/file.h"
#include "base/protobuf.h"

namespace hotrow {

using ByteSink = absl::FunctionRef<void(std::span<const std::byte>)>;

/// ONNX's numbers for them.
enum class OnnxType { kFloat = 1, kInt64 = 7, kString = 8, kDouble = 11 };

struct OnnxAttribute {
  OnnxAttribute(std::string_view name, int value);
  OnnxAttribute(std::string_view name, float value);
  OnnxAttribute(std::string_view name, const std::vector<int64_t>& values);
  OnnxAttribute(std::string_view name, const std::vector<std::string>& values);

  Protobuf encoded;
};

/// An ONNX model of opset 17, built node by node. Weights are read only as it is written.
class OnnxGraph {
 public:
  /// The name of a tensor.
  using Value = std::string;
  using Shape = std::vector<int64_t>;
  /// Each dimension is a size, or the name of one that the caller chooses.
  using OpenShape = std::vector<std::variant<int64_t, std::string>>;

  static constexpr const char* kBatch = "batch";

  Value input(const std::string& name, OnnxType type, const OpenShape& shape,
              const std::string& description);
  /// Of floats.
  void output(const std::string& name, const Value& value, const std::string& description,
              const OpenShape& shape = {kBatch});

  /// The same, once add_late_outputs() is called: the main outputs have the first places and names.
  void late_output(const std::string& name, const Value& value, const std::string& description) {
    late_outputs_.push_back({name, value, description});
  }
  void add_late_outputs() {
    for (const auto& [name, value, description] : late_outputs_) output(name, value, description);
    late_outputs_.clear();
  }

  /// For the user: the inputs and outputs whose names were taken.
  const std::vector<std::string>& renamings() const { return renamings_; }

  Value op(const std::string& type, const std::vector<Value>& inputs,
           const std::vector<OnnxAttribute>& attributes = {});

  /// Floats that `write` will stream. Those of one name are added once.
  Value weights(const std::string& name, const Shape& shape, std::function<void(ByteSink)> write);
  Value constant(std::vector<float> values, const Shape& shape);
  Value constant(std::vector<double> values, const Shape& shape);
  Value constant(std::vector<int64_t> values, const Shape& shape);
  template <class T>
  Value list(std::vector<T> values) {
    const int64_t size = std::ssize(values);
    return constant(std::move(values), {size});
  }
  Value integers(std::vector<int64_t> values) { return list(std::move(values)); }
  Value integer(int64_t value) { return constant(std::vector{value}, {}); }
  Value float32(float value) { return constant(std::vector{value}, {}); }
  Value float64(double value) { return constant(std::vector{value}, {}); }
  Value cast(const Value& value, OnnxType type) {
    return op("Cast", {value}, {{"to", static_cast<int>(type)}});
  }

  /// Large tensors go to `data_path`, which must be in the same directory, if the model would
  /// otherwise pass protobuf's limit of 2 GiB, or if `always_external`.
  void write(const Path& path, const Path& data_path, bool always_external) const;

 private:
  struct Initializer {
    Protobuf description;
    int64_t bytes;
    std::function<void(ByteSink)> write;
  };

  Value unique_name(std::string name);
  Value public_name(const char* kind, const std::string& name);
  void add_node(const std::string& type, const std::vector<Value>& inputs, const Value& output,
                const std::vector<OnnxAttribute>& attributes);
  Value add_initializer(const std::string& name, OnnxType type, const Shape& shape,
                        std::function<void(ByteSink)> write);
  template <class T>
  Value add_constant(std::vector<T> values, OnnxType type, const Shape& shape);

  Protobuf graph_;  ///< All but the initializers.
  std::vector<Initializer> initializers_;
  std::set<std::string> names_;
  std::map<std::string, Value> weights_;
  bool uses_ml_operators_ = false;
  std::vector<std::string> renamings_;
  std::vector<std::array<std::string, 3>> late_outputs_;
};

}  // namespace hotrow
