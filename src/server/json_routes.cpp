#include "server/json_routes.h"

#include <fmt/ranges.h>
#include "base/text.h"
#include "server/json.h"

namespace hotrow {
namespace {

void require_known_keys(const JsonElement& body, std::initializer_list<std::string_view> keys) {
  for (const JsonElement& field : body) {
    if (std::ranges::count(keys, field.key) > 0) continue;
    throw DataError(
        "The body has the key {}, which is not one of: {}. GET / shows a request to copy.",
        quote(field.key), fmt::join(keys, ", "));
  }
}

/// Turns objects, one for each row, into columns.
class RowsReader {
 public:
  explicit RowsReader(const ServedModel& model)
      : model_(model), given_{0, std::move(spare_columns()), true} {
    given_.columns.resize(model.columns().size());
    keys_.reserve(given_.columns.size());
  }
  RowsReader(const RowsReader&) = delete;
  ~RowsReader() {
    for (GivenColumn& column : given_.columns) column = {recycled(column.values)};
    spare_columns() = std::move(given_.columns);
  }

  /// It comes first.
  void read_context(const JsonElement& context) {
    is_in_context_ = true;
    read_row(context);
    is_in_context_ = false;
    given_.rows = 0;
    for (GivenColumn& column : given_.columns) column.is_context = !column.is_absent();
  }

  void read_row(const JsonElement& row) {
    for (size_t number = 0; const JsonElement& field : row) {
      // Rows mostly have the same keys in the same order.
      if (number == keys_.size()) keys_.emplace_back(field.key, place_of(field.key));
      auto& [key, place] = keys_[number++];
      if (key != field.key) std::tie(key, place) = std::pair(field.key, place_of(field.key));
      if (place != ServedModel::kAbsent) read_cell(place, field);
    }
    ++given_.rows;
  }

  /// Rows that lack a column get a missing value there.
  const GivenRows& finish() {
    for (GivenColumn& column : given_.columns) {
      if (!column.is_context && !column.is_absent()) fill(column);
    }
    return given_;
  }

  const std::vector<UnusedName>& unused() const { return unused_; }

 private:
  static std::vector<GivenColumn>& spare_columns() {
    thread_local std::vector<GivenColumn> columns;
    return columns;
  }

  int64_t place_of(std::string_view key) {
    constexpr size_t kMostNamed = 100;
    const int64_t place = model_.place_of(key);
    if (place == ServedModel::kAbsent && unused_.size() < kMostNamed &&
        std::ranges::count(unused_, key, &UnusedName::name) == 0)
      unused_.push_back({key, is_in_context_ ? 0 : given_.rows + 1});
    return place;
  }

  [[noreturn]] void refuse(int64_t place, const char* cause) const {
    throw DataError("{}: column {}: {}",
                    is_in_context_ ? "the context" : fmt::format("row {}", given_.rows + 1),
                    list_names({model_.columns()[place].name}), cause);
  }

  void fill(GivenColumn& column) const {
    if (column.starts.empty()) return column.values.resize(given_.rows);
    column.starts.resize(given_.rows + 1, std::ssize(column.values));
  }

  void read_cell(int64_t place, const JsonElement& element) {
    constexpr const char* kMixed =
        "some rows have a list here, and others have not. Give all in one form.";
    GivenColumn& column = given_.columns[place];
    if (column.is_context) refuse(place, "it is in the context too. Give it in one place.");
    const int64_t rows =
        column.starts.empty() ? std::ssize(column.values) : std::ssize(column.starts) - 1;
    if (rows > given_.rows) refuse(place, "it is there twice. Give it once.");
    if (rows < given_.rows) fill(column);
    if (const CellValue* value = element.cell()) {
      if (column.starts.empty()) return column.values.push_back(*value);
      if (value->index() != 0) refuse(place, kMixed);
      return column.starts.push_back(std::ssize(column.values));
    }
    if (element.kind != JsonElement::kArray || !model_.columns()[place].takes_lists())
      refuse(place,
             "it has a list or an object in place of one value. Give a number, a string or null.");
    if (column.starts.empty()) {
      if (std::ranges::any_of(column.values,
                              [](const CellValue& value) { return value.index() != 0; }))
        refuse(place, kMixed);
      column.values.clear();
      column.starts.resize(given_.rows + 1);
    }
    for (const JsonElement& item : element) {
      const CellValue* value = item.cell();
      if (value == nullptr)
        refuse(place, "its list has a list or an object in it. Give numbers or strings.");
      column.values.push_back(*value);
    }
    column.starts.push_back(std::ssize(column.values));
  }

  const ServedModel& model_;
  GivenRows given_;
  bool is_in_context_ = false;
  std::vector<std::pair<std::string_view, int64_t>> keys_;
  std::vector<UnusedName> unused_;
};

/// Closes the object that `json` has begun.
HttpResponse with_warnings(std::string json, const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings)
    json += (&warning == warnings.data() ? R"(,"warnings":[)" : ",") + json_text(warning);
  return {std::move(json += warnings.empty() ? "}" : "]}")};
}

}  // namespace

HttpResponse answer_predict(std::string_view body, ServedModel& model) {
  if (!model.is_ranker()) throw DataError("This is a next-item model. Use POST /recommend.");
  const JsonBody request(body, model.limits());
  require_known_keys(request.root(), {"context", "rows"});
  RowsReader reader(model);
  if (const JsonElement* context = request.root().member("context"))
    reader.read_context(
        context->as(JsonElement::kObject, "context", "an object of values by their columns"));
  const JsonElement* rows = request.root().member("rows");
  if (rows == nullptr) throw DataError("The body has no rows. GET / shows a request to copy.");
  require_rows_within(rows->as(JsonElement::kArray, "rows", "a list of objects").size,
                      model.limits());
  for (int64_t number = 1; const JsonElement& row : *rows) {
    if (row.kind != JsonElement::kObject)
      throw DataError("row {} must be an object of values by their columns.", number);
    reader.read_row(row);
    ++number;
  }
  const GivenRows& given = reader.finish();
  const std::vector<std::string> warnings = model.check_names(given, reader.unused());
  const std::vector<double> scores = model.predict(given);

  std::string json = R"({"scores":{)";
  const std::vector<std::string> names = model.labels().prediction_names();
  for (size_t output = 0; output < names.size(); ++output) {
    json += (output == 0 ? "" : "],") + json_text(names[output]) + ":[";
    for (size_t at = output; at < scores.size(); at += names.size()) {
      if (at > output) json += ',';
      append_json_number(scores[at], json);
    }
  }
  return with_warnings(std::move(json += "]}"), warnings);
}

HttpResponse answer_recommend(std::string_view body, ServedModel& model) {
  if (model.is_ranker()) throw DataError("This model is a ranker. Use POST /predict.");
  const JsonBody request(body, model.limits());
  require_known_keys(request.root(), {"user", "history", "top"});
  ItemsWanted wanted{.top = std::min(ItemsWanted().top, model.limits().rows)};
  if (const JsonElement* user = request.root().member("user")) {
    if (user->cell() == nullptr) throw DataError("user must be a number or a string.");
    wanted.user.values = {user->value};
  }
  if (const JsonElement* history = request.root().member("history")) {
    std::vector<CellValue>& items = wanted.history.values;
    for (const JsonElement& item :
         history->as(JsonElement::kArray, "history", "a list of items, the oldest first")) {
      if (item.cell() == nullptr)
        throw DataError("history: item {} must be a number or a string.", items.size() + 1);
      items.push_back(item.value);
    }
    // An empty history is one too.
    if (items.empty()) items.emplace_back();
  }
  if (const JsonElement* top = request.root().member("top")) wanted.top = top->whole_number("top");

  ItemsFound found = model.recommend(wanted);
  if (model.has_text_items()) std::ranges::transform(found.items, found.items.begin(), json_text);
  return with_warnings(fmt::format(R"({{"items":[{}],"scores":[{}])", fmt::join(found.items, ","),
                                   fmt::join(found.scores, ",")),
                       found.warnings);
}

}  // namespace hotrow
