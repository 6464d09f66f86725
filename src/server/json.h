#pragma once

#include <deque>
#include "serve/given_rows.h"
#include "server/http.h"

namespace hotrow {

/// One value of a request. Those that it holds follow it in memory, and a loop over it visits them.
struct JsonElement {
  enum Kind : uint8_t { kValue, kBoolean, kArray, kObject };

  struct Iterator {
    const JsonElement* at;
    const JsonElement& operator*() const { return *at; }
    void operator++() { at += at->extent; }
    bool operator==(const Iterator&) const = default;
  };
  Iterator begin() const { return {this + 1}; }
  Iterator end() const { return {this + extent}; }

  /// Null for an array or an object.
  const CellValue* cell() const { return kind < kArray ? &value : nullptr; }
  /// Null if it lacks the key, or has null for it.
  const JsonElement* member(std::string_view name) const;

  // These throw a DataError, which says that `what` must be `wanted`, if it has another type.
  const JsonElement& as(Kind wanted_kind, std::string_view what, std::string_view wanted) const;
  std::string_view text(std::string_view what) const;
  int64_t whole_number(std::string_view what) const;
  bool boolean(std::string_view what) const;

  std::string_view key{};  ///< In an object.
  CellValue value{};       ///< A boolean is its word, and an integer beyond int64_t its digits.
  Kind kind = kValue;
  int64_t size = 0;    ///< Of an array or an object.
  int64_t extent = 1;  ///< Itself, and all that it holds.
};

/// One request's JSON. Its texts point into the body, which must outlive it.
class JsonBody {
 public:
  /// Throws a DataError unless `text` is an object.
  JsonBody(std::string_view text, const ServerLimits& limits);
  JsonBody(const JsonBody&) = delete;

  const JsonElement& root() const { return elements_.front(); }
  CellValue value_of(uint64_t number);
  /// Throws once the request has too many values.
  void count_values(int64_t count);

 private:
  class Builder;

  std::vector<JsonElement> elements_;
  std::deque<std::string> texts_;
  int64_t most_values_, values_ = 0;
};

void require_rows_within(int64_t rows, const ServerLimits& limits);

/// A JSON string.
std::string json_text(std::string_view text);
/// Appends the shortest digits that give it back, or null for one that is not finite.
void append_json_number(double number, std::string& json);

}  // namespace hotrow
