#include "server/inference_routes.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>
#include "base/text.h"
#include "server/inference_request.h"

namespace hotrow {
namespace {

using Metadata = nlohmann::ordered_json;

Metadata tensor_entry(const std::string& name, const char* datatype, std::vector<int64_t> shape) {
  return {{"name", name}, {"datatype", datatype}, {"shape", std::move(shape)}};
}

std::string text_of(const Metadata& json) {
  return json.dump(-1, ' ', false, Metadata::error_handler_t::replace);
}

std::vector<int64_t> shape_of(const Task& task, int64_t rows) {
  if (task.outputs() == 1) return {rows};
  return {rows, task.outputs()};
}

const char* datatype_of_ids(bool are_text) {
  return are_text ? "BYTES" : "INT64";
}

/// The outputs that a request asks for, each in the form that it asks for.
class InferenceResponse {
 public:
  InferenceResponse(const InferenceRequest& request, const std::string& model_name)
      : request_(request), json_{{"model_name", model_name}, {"model_version", kModelVersion}} {
    if (request.id) json_["id"] = *request.id;
  }

  template <class T>
  void offer(Metadata entry, const std::vector<T>& values) {
    const std::string name = entry["name"];
    const auto wanted = std::ranges::find(request_.outputs, name, &InferenceRequest::Output::name);
    const bool is_named = wanted != request_.outputs.end();
    names_.push_back(name);
    if (!is_named && !request_.outputs.empty()) return;
    std::string bytes;
    if (is_named ? wanted->is_binary : request_.has_binary_outputs) {
      for (const T& value : values) {
        if constexpr (std::is_same_v<T, std::string>) {
          bytes += bytes_of(static_cast<uint32_t>(value.size())) + value;
        } else {
          bytes += bytes_of(value);
        }
      }
      entry["parameters"] = {{"binary_data_size", bytes.size()}};
      is_binary_ = true;
    } else {
      entry["data"] = values;
    }
    outputs_[is_named ? wanted - request_.outputs.begin() : std::ssize(outputs_)] = {
        std::move(entry), std::move(bytes)};
  }

  HttpResponse finish(const std::vector<std::string>& warnings) {
    for (const InferenceRequest::Output& output : request_.outputs) {
      if (std::ranges::count(names_, output.name) == 0)
        throw DataError("There is no output {}. The model has: {}.", quote(output.name),
                        list_names(names_));
    }
    if (!warnings.empty())
      json_["parameters"]["warnings"] = fmt::to_string(fmt::join(warnings, " "));
    for (auto& [place, output] : outputs_) json_["outputs"].push_back(std::move(output.first));
    HttpResponse response{text_of(json_)};
    if (!is_binary_) return response;
    response.content_type = "application/octet-stream";
    response.headers.emplace_back("Inference-Header-Content-Length",
                                  std::to_string(response.body.size()));
    for (const auto& [place, output] : outputs_) response.body += output.second;
    return response;
  }

 private:
  const InferenceRequest& request_;
  Metadata json_;
  std::vector<std::string> names_;
  std::map<int64_t, std::pair<Metadata, std::string>> outputs_;
  bool is_binary_ = false;
};

/// An input with one row holds for all.
GivenRows rows_of(InferenceRequest& request, const ServedModel& model,
                  std::vector<UnusedName>& unused) {
  GivenRows given{1, std::vector<GivenColumn>(model.columns().size()), true};
  for (const auto& tensor : request.inputs) {
    if (tensor.rows == 1) continue;
    if (given.rows != 1 && tensor.rows != given.rows) {
      throw DataError(
          "The input {} has {} rows, and an earlier one has {}. Give each as many, or 1 for all.",
          quote(tensor.name), tensor.rows, given.rows);
    }
    given.rows = tensor.rows;
  }
  for (auto& tensor : request.inputs) {
    const int64_t place = model.place_of(tensor.name);
    if (place == ServedModel::kAbsent) {
      unused.push_back({tensor.name, 1});
      continue;
    }
    GivenColumn& column = given.columns[place];
    if (!column.is_absent())
      throw DataError("The input {} is there twice. Give it once.", quote(tensor.name));
    column = {.values = std::move(tensor.values), .is_context = tensor.rows != given.rows};
    if (tensor.width == 1) continue;
    if (!model.columns()[place].takes_lists()) {
      throw DataError(
          "The input {} has {} values in each row, and the column has one. Give it the shape "
          "[rows].",
          quote(tensor.name), tensor.width);
    }
    for (int64_t row = 0; row <= tensor.rows; ++row) column.starts.push_back(row * tensor.width);
  }
  return given;
}

HttpResponse rank(InferenceRequest& request, InferenceResponse& response, ServedModel& model) {
  if (request.inputs.empty())
    throw DataError("The request has no inputs. Give one for each column.");
  std::vector<UnusedName> unused;
  const GivenRows given = rows_of(request, model, unused);
  const std::vector<std::string> warnings = model.check_names(given, unused);
  const std::vector<double> scores = model.predict(given);
  const Labels& labels = model.labels();
  for (int64_t label = 0; label < labels.size(); ++label) {
    std::vector<float> own;
    for (int64_t row = 0; row < given.rows; ++row) {
      const auto first = scores.begin() + row * labels.outputs() + labels.first_output(label);
      own.insert(own.end(), first, first + labels[label].outputs());
    }
    response.offer(tensor_entry(labels[label].name, "FP32", shape_of(labels[label], given.rows)),
                   own);
  }
  return response.finish(warnings);
}

HttpResponse retrieve(InferenceRequest& request, InferenceResponse& response, ServedModel& model) {
  ItemsWanted wanted{.top = std::min(ItemsWanted().top, model.limits().rows)};
  for (auto& tensor : request.inputs) {
    const bool is_one = tensor.values.size() == 1;
    if (tensor.name == "history" && (tensor.rows <= 1 || tensor.width == 1)) {
      wanted.history.values = std::move(tensor.values);
      if (wanted.history.values.empty()) wanted.history.values.emplace_back();
    } else if (tensor.name == "user" && is_one) {
      wanted.user.values = std::move(tensor.values);
    } else if (tensor.name == "top" && is_one &&
               std::holds_alternative<int64_t>(tensor.values[0])) {
      wanted.top = std::get<int64_t>(tensor.values[0]);
    } else {
      throw DataError(
          "The input {} does not fit a next-item model. Give one user, one history, and one whole "
          "number as top.",
          quote(tensor.name));
    }
  }
  const ItemsFound found = model.recommend(wanted);
  const std::vector<int64_t> shape = {std::ssize(found.items)};
  const Metadata items = tensor_entry("items", datatype_of_ids(model.has_text_items()), shape);
  if (model.has_text_items()) {
    response.offer(items, found.items);
  } else {
    std::vector<int64_t> numbers(found.items.size());
    std::ranges::transform(found.items, numbers.begin(),
                           [](const auto& text) { return std::stoll(text); });
    response.offer(items, numbers);
  }
  response.offer(tensor_entry("scores", "FP32", shape), found.scores);
  return response.finish(found.warnings);
}

}  // namespace

HttpResponse describe_server() {
  return {text_of({{"name", "hotrow"},
                   {"version", HOTROW_VERSION},
                   {"extensions", Metadata::array({"binary_tensor_data"})}})};
}

HttpResponse describe_model(const std::string& name, const ServedModel& model) {
  Metadata json = {
      {"name", name}, {"versions", Metadata::array({kModelVersion})}, {"platform", "hotrow"}};
  if (!model.is_ranker()) {
    const char* items = datatype_of_ids(model.has_text_items());
    const bool has_text_users = !model.loaded().scorer().events().user_texts->empty();
    json["inputs"] = {tensor_entry("user", datatype_of_ids(has_text_users), {1}),
                      tensor_entry("history", items, {-1}), tensor_entry("top", "INT64", {1})};
    json["outputs"] = {tensor_entry("items", items, {-1}), tensor_entry("scores", "FP32", {-1})};
    return {text_of(json)};
  }
  for (const InputColumn& column : model.columns()) {
    const char* datatype = column.role == Role::kList ? "BYTES" : "FP64";
    if (column.role == Role::kCategory) datatype = datatype_of_ids(model.has_text(column.name));
    std::vector<int64_t> shape = {-1};
    if (column.role == Role::kVector)
      shape.push_back(model.loaded().manifest().columns->used[column.slots.front()].vector_size);
    json["inputs"].push_back(tensor_entry(column.name, datatype, shape));
  }
  for (int64_t label = 0; label < model.labels().size(); ++label) {
    const Task& task = model.labels()[label];
    json["outputs"].push_back(tensor_entry(task.name, "FP32", shape_of(task, -1)));
  }
  return {text_of(json)};
}

HttpResponse answer_inference(const HttpRequest& request, const std::string& name,
                              ServedModel& model) {
  InferenceRequest inference(request.body, request.json_bytes, model.limits());
  InferenceResponse response(inference, name);
  return (model.is_ranker() ? rank : retrieve)(inference, response, model);
}

}  // namespace hotrow
