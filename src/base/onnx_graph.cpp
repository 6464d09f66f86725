#include "base/onnx_graph.h"

#include <limits>
#include <optional>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace hotrow {
namespace {

// The field numbers of onnx.proto.
namespace model_field {
constexpr int kIrVersion = 1, kProducer = 2, kProducerVersion = 3, kGraph = 7, kOpset = 8;
}
namespace graph_field {
constexpr int kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12;
}
namespace node_field {
constexpr int kInput = 1, kOutput = 2, kName = 3, kType = 4, kAttribute = 5, kDomain = 7;
}
namespace attribute_field {
constexpr int kName = 1, kFloat = 2, kInt = 3, kInts = 8, kStrings = 9, kType = 20;
}
namespace tensor_field {
constexpr int kDims = 1, kType = 2, kName = 8, kRawData = 9, kExternalData = 13, kLocation = 14;
}

constexpr const char* kMlDomain = "ai.onnx.ml";

Protobuf value_info(const std::string& name, OnnxType type, const OnnxGraph::OpenShape& shape,
                    const std::string& description) {
  Protobuf dimensions;
  for (const auto& extent : shape) {
    const auto* size = std::get_if<int64_t>(&extent);
    dimensions.message(
        1, size ? Protobuf().integer(1, *size) : Protobuf().text(2, std::get<std::string>(extent)));
  }
  const Protobuf tensor = Protobuf().integer(1, static_cast<int>(type)).message(2, dimensions);
  return Protobuf().text(1, name).message(2, Protobuf().message(1, tensor)).text(3, description);
}

/// Makes `tensor` point into another file.
void locate_externally(Protobuf& tensor, const Path& file, int64_t offset, int64_t bytes) {
  for (const auto& [key, value] :
       {std::pair("location", file.filename().string()),
        std::pair("offset", std::to_string(offset)), std::pair("length", std::to_string(bytes))}) {
    tensor.message(tensor_field::kExternalData, Protobuf().text(1, key).text(2, value));
  }
  tensor.integer(tensor_field::kLocation, 1);
}

}  // namespace

OnnxAttribute::OnnxAttribute(std::string_view name, float value) {
  encoded.text(attribute_field::kName, name).integer(attribute_field::kType, 1);
  encoded.real(attribute_field::kFloat, value);
}

OnnxAttribute::OnnxAttribute(std::string_view name, int value) {
  encoded.text(attribute_field::kName, name).integer(attribute_field::kType, 2);
  encoded.integer(attribute_field::kInt, value);
}

OnnxAttribute::OnnxAttribute(std::string_view name, const std::vector<int64_t>& values) {
  encoded.text(attribute_field::kName, name).integer(attribute_field::kType, 7);
  for (const int64_t value : values) encoded.integer(attribute_field::kInts, value);
}

OnnxAttribute::OnnxAttribute(std::string_view name, const std::vector<std::string>& values) {
  encoded.text(attribute_field::kName, name).integer(attribute_field::kType, 8);
  for (const std::string& value : values) encoded.text(attribute_field::kStrings, value);
}

OnnxGraph::Value OnnxGraph::unique_name(std::string name) {
  while (!names_.insert(name).second) name += '_';
  return name;
}

OnnxGraph::Value OnnxGraph::public_name(const char* kind, const std::string& name) {
  Value value = unique_name(name);
  if (value != name) {
    renamings_.push_back(
        fmt::format("Note: the {} {} is called {}, since the graph has that name already.", kind,
                    quote(name), quote(value)));
  }
  return value;
}

OnnxGraph::Value OnnxGraph::input(const std::string& name, OnnxType type, const OpenShape& shape,
                                  const std::string& description) {
  Value value = public_name("input", name);
  graph_.message(graph_field::kInput, value_info(value, type, shape, description));
  return value;
}

void OnnxGraph::output(const std::string& name, const Value& value, const std::string& description,
                       const OpenShape& shape) {
  const Value named = public_name("output", name);
  add_node("Identity", {value}, named, {});
  graph_.message(graph_field::kOutput, value_info(named, OnnxType::kFloat, shape, description));
}

OnnxGraph::Value OnnxGraph::op(const std::string& type, const std::vector<Value>& inputs,
                               const std::vector<OnnxAttribute>& attributes) {
  Value output = unique_name(fmt::format("/{}_{}", type, names_.size()));
  add_node(type, inputs, output, attributes);
  return output;
}

void OnnxGraph::add_node(const std::string& type, const std::vector<Value>& inputs,
                         const Value& output, const std::vector<OnnxAttribute>& attributes) {
  Protobuf node;
  for (const Value& input : inputs) node.text(node_field::kInput, input);
  node.text(node_field::kOutput, output).text(node_field::kName, output);
  node.text(node_field::kType, type);
  for (const OnnxAttribute& attribute : attributes) {
    node.message(node_field::kAttribute, attribute.encoded);
  }
  if (type == "LabelEncoder") {
    node.text(node_field::kDomain, kMlDomain);
    uses_ml_operators_ = true;
  }
  graph_.message(graph_field::kNode, node);
}

OnnxGraph::Value OnnxGraph::add_initializer(const std::string& name, OnnxType type,
                                            const Shape& shape,
                                            std::function<void(ByteSink)> write) {
  Value value = unique_name(name);
  Initializer tensor{.bytes = type == OnnxType::kFloat ? 4 : 8, .write = std::move(write)};
  for (const int64_t extent : shape) {
    tensor.description.integer(tensor_field::kDims, extent);
    tensor.bytes *= extent;
  }
  tensor.description.integer(tensor_field::kType, static_cast<int>(type));
  tensor.description.text(tensor_field::kName, value);
  initializers_.push_back(std::move(tensor));
  return value;
}

OnnxGraph::Value OnnxGraph::weights(const std::string& name, const Shape& shape,
                                    std::function<void(ByteSink)> write) {
  Value& value = weights_[name];
  if (value.empty()) value = add_initializer(name, OnnxType::kFloat, shape, std::move(write));
  return value;
}

template <class T>
OnnxGraph::Value OnnxGraph::add_constant(std::vector<T> values, OnnxType type, const Shape& shape) {
  return add_initializer(
      fmt::format("/constant_{}", names_.size()), type, shape,
      [kept = std::move(values)](ByteSink sink) { sink(std::as_bytes(std::span(kept))); });
}

OnnxGraph::Value OnnxGraph::constant(std::vector<float> values, const Shape& shape) {
  return add_constant(std::move(values), OnnxType::kFloat, shape);
}

OnnxGraph::Value OnnxGraph::constant(std::vector<double> values, const Shape& shape) {
  return add_constant(std::move(values), OnnxType::kDouble, shape);
}

OnnxGraph::Value OnnxGraph::constant(std::vector<int64_t> values, const Shape& shape) {
  return add_constant(std::move(values), OnnxType::kInt64, shape);
}

void OnnxGraph::write(const Path& path, const Path& data_path, bool always_external) const {
  // Less a margin for the headers, which are not counted yet.
  constexpr int64_t kMostBytes = std::numeric_limits<int32_t>::max() - (16 << 20);
  // Shapes and axes must stay in the model, where shape inference reads them.
  constexpr int64_t kLeastExternalBytes = 1024;
  // Runtimes map a tensor that starts on a page, and would otherwise copy it.
  constexpr int64_t kPageBytes = 4096;

  if (graph_.size() > kMostBytes) {
    throw Error(
        "The vocabularies take {}, and an ONNX graph can hold 2 GiB. Add --onnx_inputs rows, and "
        "look ids up before the model.",
        format_bytes(graph_.size()));
  }
  int64_t whole_bytes = graph_.size();
  for (const Initializer& tensor : initializers_) whole_bytes += tensor.bytes;
  std::optional<AtomicFile> data;
  if (always_external || whole_bytes > kMostBytes) data.emplace(data_path);
  const auto is_external = [&](const Initializer& tensor) {
    return data && tensor.bytes >= kLeastExternalBytes;
  };

  // A message starts with its length, so all that precedes each tensor's values comes first.
  const Protobuf name = Protobuf().text(graph_field::kName, "hotrow");
  int64_t graph_bytes = name.size() + graph_.size();
  std::vector<std::string> headers;
  for (const Initializer& tensor : initializers_) {
    Protobuf description = tensor.description;
    if (is_external(tensor)) {
      File& file = data->file();
      file.append(std::string(round_up(file.size(), kPageBytes) - file.size(), '\0'));
      locate_externally(description, data_path, file.size(), tensor.bytes);
      tensor.write([&](std::span<const std::byte> bytes) { file.append(bytes); });
    } else {
      description.begin(tensor_field::kRawData, tensor.bytes);
    }
    const int64_t inline_bytes = is_external(tensor) ? 0 : tensor.bytes;
    headers.push_back(
        Protobuf().begin(graph_field::kInitializer, description.size() + inline_bytes).bytes() +
        description.bytes());
    graph_bytes += std::ssize(headers.back()) + inline_bytes;
  }

  Protobuf model;
  model.integer(model_field::kIrVersion, 8).text(model_field::kProducer, "hotrow");
  model.text(model_field::kProducerVersion, HOTROW_VERSION);
  model.message(model_field::kOpset, Protobuf().text(1, "").integer(2, 17));
  if (uses_ml_operators_) {
    model.message(model_field::kOpset, Protobuf().text(1, kMlDomain).integer(2, 2));
  }
  AtomicFile output(path);
  File& file = output.file();
  file.append(model.begin(model_field::kGraph, graph_bytes).bytes() + name.bytes());
  file.append(graph_.bytes());
  for (size_t i = 0; const Initializer& tensor : initializers_) {
    file.append(headers[i++]);
    if (is_external(tensor)) continue;
    tensor.write([&](std::span<const std::byte> bytes) { file.append(bytes); });
  }
  if (data) data->commit();
  output.commit();
}

}  // namespace hotrow
