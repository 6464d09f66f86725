#include "server/json.h"

#include <fmt/compile.h>
#include <nlohmann/json.hpp>
#include "base/text.h"

namespace hotrow {
namespace {

simdjson::dom::parser& parser_of_thread() {
  thread_local simdjson::dom::parser parser;
  return parser;
}

const char* remedy_for(simdjson::error_code error) {
  if (error == simdjson::NUMBER_ERROR) return "Send an id of more than 64 bits as a string.";
  if (error == simdjson::UTF8_ERROR) return "Send it as UTF-8.";
  return "Check its quotes, commas and brackets. JSON has no NaN: a missing value is null.";
}

}  // namespace

JsonBody::JsonBody(std::string_view text, const ServerLimits& limits)
    : most_values_(limits.values()) {
  simdjson::dom::parser& parser = parser_of_thread();
  if (parser.capacity() == 0 &&
      parser.allocate(4096, ServerLimits::kNesting + 1) != simdjson::SUCCESS)
    throw std::bad_alloc();
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  if (text.empty()) throw DataError("The body is empty. GET / shows a request to copy.");
  JsonElement document;
  const simdjson::error_code error = parser.parse(text.data(), text.size()).get(document);
  if (error == simdjson::DEPTH_ERROR) {
    throw DataError("The body is nested more than {} deep. GET / shows a request to copy.",
                    ServerLimits::kNesting);
  }
  if (error != simdjson::SUCCESS)
    throw DataError("The body is not valid JSON. {}", remedy_for(error));
  root_ = json_as<simdjson::dom::object>(document, "The body", "an object, as GET / shows");
}

JsonBody::~JsonBody() {
  // Its buffers are many times as large as the largest body so far.
  if (parser_of_thread().capacity() > 1 << 20) parser_of_thread() = simdjson::dom::parser();
}

void JsonBody::count_values(int64_t count) {
  if ((values_ += count) <= most_values_) return;
  throw HttpError(413, "The request has more than {} values. Send fewer rows at once.",
                  format_count(most_values_));
}

CellValue JsonBody::value_of(uint64_t number) {
  if (std::in_range<int64_t>(number)) return static_cast<int64_t>(number);
  return texts_.emplace_back(std::to_string(number));
}

std::optional<CellValue> JsonBody::value_of(JsonElement element) {
  using Type = simdjson::dom::element_type;
  count_values(1);
  switch (element.type()) {
    case Type::INT64:
      return element.get_int64().value_unsafe();
    case Type::UINT64:
      return value_of(element.get_uint64().value_unsafe());
    case Type::DOUBLE:
      return element.get_double().value_unsafe();
    case Type::STRING:
      return element.get_string().value_unsafe();
    case Type::BOOL:
      return std::string_view(element.get_bool().value_unsafe() ? "true" : "false");
    case Type::NULL_VALUE:
      return CellValue();
    default:
      return std::nullopt;
  }
}

std::optional<JsonElement> member_of(simdjson::dom::object object, std::string_view key) {
  JsonElement element;
  if (object[key].get(element) != simdjson::SUCCESS || element.is_null()) return std::nullopt;
  return element;
}

void require_rows_within(int64_t rows, const ServerLimits& limits) {
  if (rows <= limits.rows) return;
  throw HttpError(413,
                  "The request has {} rows, and the limit is {}. Send fewer, or raise --max_rows.",
                  format_count(rows), format_count(limits.rows));
}

std::string json_text(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void append_json_number(double number, std::string& json) {
  if (!std::isfinite(number)) return void(json += "null");
  std::array<char, 32> digits;
  json.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), number));
}

}  // namespace hotrow
