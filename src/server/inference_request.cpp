#include "server/inference_request.h"

#include <absl/strings/numbers.h>
#include <fmt/ranges.h>
#include <cstring>
#include "base/numbers.h"
#include "base/text.h"

namespace hotrow {
namespace {

using Tensor = InferenceRequest::Tensor;

constexpr std::array<std::string_view, 14> kDatatypes = {
    "BOOL",  "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16",
    "INT32", "INT64", "FP16",   "BF16",   "FP32",   "FP64", "BYTES"};

size_t json_length(std::string_view body, const std::optional<std::string>& header) {
  if (!header) return body.size();
  if (size_t length = 0; absl::SimpleAtoi(*header, &length) && length > 0 && length <= body.size())
    return length;
  throw DataError(
      "Inference-Header-Content-Length is {}, and the body has {} bytes. Give the length of the "
      "JSON that starts it.",
      quote(*header), body.size());
}

const JsonElement* parameter_of(const JsonElement& entry, std::string_view key) {
  const JsonElement* parameters = entry.member("parameters");
  if (parameters == nullptr) return nullptr;
  parameters->as(JsonElement::kObject, "parameters", "an object");
  for (const char* other : {"shared_memory_region", "classification"}) {
    if (parameters->member(other) != nullptr)
      throw DataError("This server does not take the parameter {}. Leave it out.", other);
  }
  return parameters->member(key);
}

const JsonElement& required(const JsonElement& entry, JsonElement::Kind kind, const char* key,
                            std::string_view owner, const char* wanted) {
  const JsonElement* found = entry.member(key);
  if (found != nullptr && found->kind == kind) return *found;
  throw DataError("{} needs {}, which is {}.", owner, key, wanted);
}

std::string_view required_text(const JsonElement& entry, const char* key, std::string_view owner) {
  return required(entry, JsonElement::kValue, key, owner, "a string").text(key);
}

void read_shape(const JsonElement& entry, const std::string& owner, const ServerLimits& limits,
                Tensor& tensor) {
  constexpr const char* kShapes = "[rows], or for lists [rows, items]";
  for (int axis = 0;
       const JsonElement& element : required(entry, JsonElement::kArray, "shape", owner, kShapes)) {
    const auto* size = std::get_if<int64_t>(&element.value);
    if (axis == 2 || size == nullptr || *size < 0)
      throw DataError("{} needs a shape of {}.", owner, kShapes);
    (axis++ == 0 ? tensor.rows : tensor.width) = *size;
  }
  require_rows_within(tensor.rows, limits);
  if (tensor.width > limits.values())
    throw HttpError(413, "{}: {}", owner, describe_long_list(tensor.width));
}

/// The bytes of one binary tensor, which are little-endian like the host's.
class TensorBytes {
 public:
  TensorBytes(std::string_view bytes, const std::string& owner, JsonBody& json)
      : bytes_(bytes), owner_(owner), json_(json) {}

  void read(std::string_view datatype, Tensor& tensor) {
    const auto each = [&](std::string_view type, const auto& next) {
      for (int64_t left = type == datatype ? tensor.rows * tensor.width : 0; left > 0; --left)
        tensor.values.emplace_back(next());
    };
    each("BOOL", [&] { return std::string_view(take<uint8_t>() != 0 ? "true" : "false"); });
    each("UINT8", [&] { return int64_t{take<uint8_t>()}; });
    each("UINT16", [&] { return int64_t{take<uint16_t>()}; });
    each("UINT32", [&] { return int64_t{take<uint32_t>()}; });
    each("UINT64", [&] { return json_.value_of(take<uint64_t>()); });
    each("INT8", [&] { return int64_t{take<int8_t>()}; });
    each("INT16", [&] { return int64_t{take<int16_t>()}; });
    each("INT32", [&] { return int64_t{take<int32_t>()}; });
    each("INT64", [&] { return take<int64_t>(); });
    each("FP16", [&] { return to_float(take<Float16>()); });
    each("BF16", [&] { return to_float(take<BFloat16>()); });
    each("FP32", [&] { return take<float>(); });
    each("FP64", [&] { return take<double>(); });
    each("BYTES", [&] { return take_bytes(take<uint32_t>()); });
    if (!bytes_.empty()) refuse("more");
  }

 private:
  [[noreturn]] void refuse(const char* how) const {
    throw DataError(
        "{} has {} bytes than its shape and its datatype need. Check its binary_data_size.", owner_,
        how);
  }

  std::string_view take_bytes(size_t count) {
    if (count > bytes_.size()) refuse("fewer");
    return std::exchange(bytes_, bytes_.substr(count)).substr(0, count);
  }

  template <class T>
  T take() {
    T value{};
    std::memcpy(static_cast<void*>(&value), take_bytes(sizeof value).data(), sizeof value);
    return value;
  }

  std::string_view bytes_;
  const std::string& owner_;
  JsonBody& json_;
};

/// `data` may be flat or nested.
void read_json_data(const JsonElement& data, bool is_single, const std::string& owner,
                    Tensor& tensor) {
  if (data.kind == JsonElement::kArray) {
    for (const JsonElement& item : data) read_json_data(item, is_single, owner, tensor);
    return;
  }
  const CellValue* value = data.cell();
  if (value == nullptr)
    throw DataError("{} has an object among its data. Give numbers or strings.", owner);
  const auto* real = std::get_if<double>(value);
  const bool is_narrowed = is_single && real != nullptr && std::abs(*real) < 1e38;
  tensor.values.push_back(is_narrowed ? static_cast<float>(*real) : *value);
}

}  // namespace

InferenceRequest::InferenceRequest(std::string_view body,
                                   const std::optional<std::string>& json_bytes,
                                   const ServerLimits& limits)
    : binary_(body.substr(json_length(body, json_bytes))),
      json_(body.substr(0, body.size() - binary_.size()), limits) {
  const JsonElement& root = json_.root();
  if (const JsonElement* given = root.member("id")) id = given->text("id");
  if (const JsonElement* binary = parameter_of(root, "binary_data_output"))
    has_binary_outputs = binary->boolean("binary_data_output");
  const JsonElement& entries =
      required(root, JsonElement::kArray, "inputs", "The request", "a list of tensors");
  if (entries.size > kMostColumns)
    throw HttpError(413, "The request has more than {} inputs. Give one for each column.",
                    kMostColumns);
  for (const JsonElement& entry : entries)
    read_input(entry.as(JsonElement::kObject, "Each input", "an object"), limits);
  if (!binary_.empty()) {
    throw DataError("The body has {} bytes after its last tensor. Check each binary_data_size.",
                    binary_.size());
  }
  const JsonElement* wanted = root.member("outputs");
  if (wanted == nullptr) return;
  for (const JsonElement& entry : wanted->as(JsonElement::kArray, "outputs", "a list")) {
    entry.as(JsonElement::kObject, "Each output", "an object");
    const std::string_view name = required_text(entry, "name", "Each output");
    const JsonElement* binary = parameter_of(entry, "binary_data");
    if (std::ranges::count(outputs, name, &Output::name) > 0 || std::ssize(outputs) == kMostColumns)
      throw DataError("The output {} is asked for twice, or is one too many. Ask for each once.",
                      quote(name));
    outputs.push_back(
        {name, binary != nullptr ? binary->boolean("binary_data") : has_binary_outputs});
  }
}

void InferenceRequest::read_input(const JsonElement& entry, const ServerLimits& limits) {
  Tensor& tensor = inputs.emplace_back(Tensor{.name = required_text(entry, "name", "Each input")});
  const std::string owner = "The input " + quote(tensor.name);
  const auto datatype = required_text(entry, "datatype", owner);
  if (std::ranges::count(kDatatypes, datatype) == 0)
    throw DataError("{} has the datatype {}. Use one of: {}.", owner, quote(datatype),
                    fmt::join(kDatatypes, ", "));
  read_shape(entry, owner, limits, tensor);
  const JsonElement* size = parameter_of(entry, "binary_data_size");
  const JsonElement* data = entry.member("data");
  if ((size == nullptr) == (data == nullptr))
    throw DataError("{} needs either data or the parameter binary_data_size.", owner);
  if (size != nullptr) {
    const size_t bytes = size->whole_number("binary_data_size");
    if (bytes > binary_.size()) {
      throw DataError(
          "{} has a binary_data_size of {}, and the body has {} bytes left. Check that, and "
          "Inference-Header-Content-Length.",
          owner, bytes, binary_.size());
    }
    json_.count_values(tensor.rows * tensor.width);
    return TensorBytes(std::exchange(binary_, binary_.substr(bytes)).substr(0, bytes), owner, json_)
        .read(datatype, tensor);
  }
  read_json_data(*data, datatype == "FP32", owner, tensor);
  if (std::ssize(tensor.values) == tensor.rows * tensor.width) return;
  throw DataError("{} has {} values, and its shape needs {}. Correct either.", owner,
                  tensor.values.size(), tensor.rows * tensor.width);
}

}  // namespace hotrow
