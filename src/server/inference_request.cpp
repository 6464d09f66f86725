#include "server/inference_request.h"

#include <absl/strings/numbers.h>
#include <fmt/ranges.h>
#include <cstring>
#include "base/numbers.h"
#include "base/text.h"

namespace hotrow {
namespace {

using TensorEntry = simdjson::dom::object;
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
      "JSON "
      "that starts it.",
      quote(*header), body.size());
}

std::optional<JsonElement> parameter_of(TensorEntry entry, std::string_view key) {
  const auto found = member_of(entry, "parameters");
  if (!found) return std::nullopt;
  const auto parameters = json_as<TensorEntry>(*found, "parameters", "an object");
  for (const char* other : {"shared_memory_region", "classification"}) {
    if (member_of(parameters, other))
      throw DataError("This server does not take the parameter {}. Leave it out.", other);
  }
  return member_of(parameters, key);
}

template <class T>
T required(TensorEntry entry, const char* key, const std::string& owner, const char* wanted) {
  T value;
  if (entry[key].get(value) == simdjson::SUCCESS) return value;
  throw DataError("{} needs {}, which is {}.", owner, key, wanted);
}

void read_shape(TensorEntry entry, const std::string& owner, const ServerLimits& limits,
                Tensor& tensor) {
  constexpr const char* kShapes = "[rows], or for lists [rows, items]";
  const auto shape = required<simdjson::dom::array>(entry, "shape", owner, kShapes);
  for (int axis = 0; const JsonElement element : shape) {
    int64_t& size = axis++ == 0 ? tensor.rows : tensor.width;
    if (axis > 2 || element.get(size) != simdjson::SUCCESS || size < 0)
      throw DataError("{} needs a shape of {}.", owner, kShapes);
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
void read_json_data(JsonElement data, bool is_single, const std::string& owner, JsonBody& json,
                    Tensor& tensor) {
  if (simdjson::dom::array items; data.get(items) == simdjson::SUCCESS) {
    for (const JsonElement item : items) read_json_data(item, is_single, owner, json, tensor);
    return;
  }
  const std::optional<CellValue> value = json.value_of(data);
  if (!value) throw DataError("{} has an object among its data. Give numbers or strings.", owner);
  const auto* real = std::get_if<double>(&*value);
  const bool is_narrowed = is_single && real != nullptr && std::abs(*real) < 1e38;
  tensor.values.push_back(is_narrowed ? static_cast<float>(*real) : *value);
}

}  // namespace

InferenceRequest::InferenceRequest(std::string_view body,
                                   const std::optional<std::string>& json_bytes,
                                   const ServerLimits& limits)
    : binary_(body.substr(json_length(body, json_bytes))),
      json_(body.substr(0, body.size() - binary_.size()), limits) {
  const TensorEntry root = json_.root();
  if (const auto given = member_of(root, "id"))
    id = json_as<std::string_view>(*given, "id", "a string");
  if (const auto binary = parameter_of(root, "binary_data_output"))
    has_binary_outputs = json_as<bool>(*binary, "binary_data_output", "true or false");
  const auto entries =
      required<simdjson::dom::array>(root, "inputs", "The request", "a list of tensors");
  if (entries.size() > kMostColumns)
    throw HttpError(413, "The request has more than {} inputs. Give one for each column.",
                    kMostColumns);
  for (const JsonElement entry : entries)
    read_input(json_as<TensorEntry>(entry, "Each input", "an object"), limits);
  if (!binary_.empty()) {
    throw DataError("The body has {} bytes after its last tensor. Check each binary_data_size.",
                    binary_.size());
  }
  const auto wanted = member_of(root, "outputs");
  if (!wanted) return;
  for (const JsonElement element : json_as<simdjson::dom::array>(*wanted, "outputs", "a list")) {
    const auto entry = json_as<TensorEntry>(element, "Each output", "an object");
    const auto name = required<std::string_view>(entry, "name", "Each output", "a string");
    const auto binary = parameter_of(entry, "binary_data");
    if (std::ranges::count(outputs, name, &Output::name) > 0 || std::ssize(outputs) == kMostColumns)
      throw DataError("The output {} is asked for twice, or is one too many. Ask for each once.",
                      quote(name));
    outputs.push_back({name, binary ? json_as<bool>(*binary, "binary_data", "true or false")
                                    : has_binary_outputs});
  }
}

void InferenceRequest::read_input(TensorEntry entry, const ServerLimits& limits) {
  Tensor& tensor = inputs.emplace_back(
      Tensor{.name = required<std::string_view>(entry, "name", "Each input", "a column's name")});
  const std::string owner = "The input " + quote(tensor.name);
  const auto datatype = required<std::string_view>(entry, "datatype", owner, "a string");
  if (std::ranges::count(kDatatypes, datatype) == 0)
    throw DataError("{} has the datatype {}. Use one of: {}.", owner, quote(datatype),
                    fmt::join(kDatatypes, ", "));
  read_shape(entry, owner, limits, tensor);
  const auto size = parameter_of(entry, "binary_data_size");
  const auto data = member_of(entry, "data");
  if (size.has_value() == data.has_value())
    throw DataError("{} needs either data or the parameter binary_data_size.", owner);
  if (size) {
    const auto bytes = json_as<uint64_t>(*size, "binary_data_size", "a whole number");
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
  read_json_data(*data, datatype == "FP32", owner, json_, tensor);
  if (std::ssize(tensor.values) == tensor.rows * tensor.width) return;
  throw DataError("{} has {} values, and its shape needs {}. Correct either.", owner,
                  tensor.values.size(), tensor.rows * tensor.width);
}

}  // namespace hotrow
