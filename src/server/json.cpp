#include "server/json.h"

#include <fmt/compile.h>
// simdjson is quicker, but Arrow's libraries export a copy of their own, which clashes with
// another.
#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/src.hpp>
#include <charconv>
#include <nlohmann/json.hpp>
#include "base/text.h"
#include "data/table/text_header.h"

namespace hotrow {

/// Takes the parser's events. Boost's own tree would round numbers inexactly, and drop a key that
/// is there twice.
class JsonBody::Builder {
 public:
  using Text = boost::json::string_view;
  using Code = boost::json::error_code;
  // NOLINTNEXTLINE(readability-identifier-naming)
  static constexpr size_t max_object_size = -1, max_array_size = -1, max_key_size = -1,
                          max_string_size = -1;

  Builder(JsonBody* body, std::string_view source) : body_(*body), source_(source) {}

  bool on_object_begin(Code& /*code*/) { return open(JsonElement::kObject); }
  bool on_array_begin(Code& /*code*/) { return open(JsonElement::kArray); }
  bool on_object_end(size_t size, Code& /*code*/) { return close(size); }
  bool on_array_end(size_t size, Code& /*code*/) { return close(size); }
  bool on_key_part(Text part, size_t /*size*/, Code& /*code*/) { return add_part(part); }
  bool on_string_part(Text part, size_t /*size*/, Code& /*code*/) { return add_part(part); }
  bool on_number_part(Text part, Code& /*code*/) { return add_part(part); }
  bool on_key(Text last, size_t /*size*/, Code& /*code*/) {
    key_ = whole(last);
    return true;
  }
  bool on_string(Text last, size_t /*size*/, Code& /*code*/) { return add(whole(last)); }
  bool on_int64(int64_t number, Text /*digits*/, Code& /*code*/) { return add(number); }
  bool on_uint64(uint64_t number, Text /*digits*/, Code& /*code*/) {
    return add(body_.value_of(number));
  }
  bool on_double(double /*rough*/, Text last, Code& /*code*/) {
    const std::string_view digits = whole(last);
    double number = 0;
    const bool is_real = digits.find_first_of(".eE") != digits.npos &&
                         std::from_chars(digits.begin(), digits.end(), number).ec == std::errc();
    return is_real ? add(number) : add(digits);
  }
  bool on_bool(bool truth, Code& /*code*/) {
    return add(std::string_view(truth ? "true" : "false"), JsonElement::kBoolean);
  }
  bool on_null(Code& /*code*/) { return add({}); }
  static bool on_document_begin(Code& /*code*/) { return true; }
  static bool on_document_end(Code& /*code*/) { return true; }
  static bool on_comment_part(Text /*part*/, Code& /*code*/) { return true; }
  static bool on_comment(Text /*last*/, Code& /*code*/) { return true; }

 private:
  bool add(const CellValue& value, JsonElement::Kind kind = JsonElement::kValue) {
    body_.count_values(1);
    body_.elements_.push_back({key_, value, kind});
    return true;
  }
  bool open(JsonElement::Kind kind) {
    open_.at(depth_++) = std::ssize(body_.elements_);
    return add({}, kind);
  }
  bool close(size_t size) {
    const int64_t place = open_[--depth_];
    body_.elements_[place].size = static_cast<int64_t>(size);
    body_.elements_[place].extent = std::ssize(body_.elements_) - place;
    return true;
  }
  bool add_part(Text part) {
    parts_.append(part.data(), part.size());
    return true;
  }
  /// A text with escapes comes in parts, from the parser's own buffer.
  std::string_view whole(Text last) {
    if (parts_.empty() && std::greater_equal()(last.data(), source_.data()) &&
        std::less()(last.data(), source_.data() + source_.size()))
      return {last.data(), last.size()};
    add_part(last);
    return body_.texts_.emplace_back(std::exchange(parts_, {}));
  }

  JsonBody& body_;
  std::string_view source_, key_;
  std::string parts_;
  std::array<int64_t, ServerLimits::kNesting + 1> open_{};
  size_t depth_ = 0;
};

JsonBody::JsonBody(std::string_view text, const ServerLimits& limits)
    : most_values_(limits.values()) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  if (text.empty()) throw DataError("The body is empty. GET / shows a request to copy.");
  elements_.reserve(std::min<size_t>(text.size() / 12, 1 << 16));
  boost::json::parse_options options;
  options.max_depth = ServerLimits::kNesting;
  boost::json::basic_parser<Builder> parser(options, this, text);
  Builder::Code error;
  const size_t read = parser.write_some(false, text.data(), text.size(), error);
  if (error == boost::json::error::too_deep) {
    throw DataError("The body is nested more than {} deep. GET / shows a request to copy.",
                    ServerLimits::kNesting);
  }
  if (error || read < text.size()) {
    throw DataError(
        "The body is not valid JSON near byte {}. Check its quotes, commas and brackets, and that "
        "it is UTF-8. JSON has no NaN: a missing value is null.",
        std::min(read + 1, text.size()));
  }
  root().as(JsonElement::kObject, "The body", "an object, as GET / shows");
}

void JsonBody::count_values(int64_t count) {
  values_ += count;
  if (values_ <= most_values_) return;
  throw HttpError(413, "The request has more than {} values. Send fewer rows at once.",
                  format_count(most_values_));
}

CellValue JsonBody::value_of(uint64_t number) {
  if (std::in_range<int64_t>(number)) return static_cast<int64_t>(number);
  return texts_.emplace_back(std::to_string(number));
}

const JsonElement* JsonElement::member(std::string_view name) const {
  for (const JsonElement& field : *this) {
    if (field.key == name)
      return field.kind == kValue && field.value.index() == 0 ? nullptr : &field;
  }
  return nullptr;
}

const JsonElement& JsonElement::as(Kind wanted_kind, std::string_view what,
                                   std::string_view wanted) const {
  if (kind == wanted_kind) return *this;
  throw DataError("{} must be {}.", what, wanted);
}

std::string_view JsonElement::text(std::string_view what) const {
  if (kind == kValue && std::holds_alternative<std::string_view>(value))
    return std::get<std::string_view>(value);
  throw DataError("{} must be a string.", what);
}

int64_t JsonElement::whole_number(std::string_view what) const {
  if (const auto* number = std::get_if<int64_t>(&value); number != nullptr && *number >= 0)
    return *number;
  throw DataError("{} must be a whole number that is not negative.", what);
}

bool JsonElement::boolean(std::string_view what) const {
  return std::get<std::string_view>(as(kBoolean, what, "true or false").value) == "true";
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
