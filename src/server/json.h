#pragma once

#include <simdjson.h>
#include <deque>
#include "serve/given_rows.h"
#include "server/http.h"

namespace hotrow {

using JsonElement = simdjson::dom::element;

/// One request's JSON, and the texts that its values point into. A thread has one at a time.
class JsonBody {
 public:
  /// Throws a DataError unless `text` is an object.
  JsonBody(std::string_view text, const ServerLimits& limits);
  JsonBody(const JsonBody&) = delete;
  ~JsonBody();

  simdjson::dom::object root() const { return root_; }
  /// Nothing for an array or an object. Throws once the request has too many values.
  std::optional<CellValue> value_of(JsonElement element);
  CellValue value_of(uint64_t number);
  void count_values(int64_t count);

 private:
  simdjson::dom::object root_;
  std::deque<std::string> texts_;
  int64_t most_values_, values_ = 0;
};

/// Nothing if the object lacks the key, or has null for it.
std::optional<JsonElement> member_of(simdjson::dom::object object, std::string_view key);

/// Throws a DataError, which says that `what` must be `wanted`, if it has another type.
template <class T>
T json_as(JsonElement element, std::string_view what, std::string_view wanted) {
  if (T value; element.get(value) == simdjson::SUCCESS) return value;
  throw DataError("{} must be {}.", what, wanted);
}

void require_rows_within(int64_t rows, const ServerLimits& limits);

/// A JSON string.
std::string json_text(std::string_view text);
/// Appends the shortest digits that give it back, or null for one that is not finite.
void append_json_number(double number, std::string& json);

}  // namespace hotrow
