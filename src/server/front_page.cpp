#include "server/front_page.h"

#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>
#include "base/text.h"
#include "report/html/html.h"

namespace hotrow {
namespace {

using Example = nlohmann::ordered_json;

/// The commonest of a feature's values, or a later one.
Example known_value(const IdMap& ids, int64_t feature, size_t rank = 0) {
  feature = ids.owner_of(feature);
  if (!ids.has_vocabularies() || rank >= ids.vocabularies()[feature].size()) return 1;
  if (!ids.texts().empty() && !ids.texts()[feature][rank].empty())
    return ids.texts()[feature][rank];
  return ids.vocabularies()[feature][rank];
}

Example example_of(const InputColumn& input, const Scorer& scorer) {
  const std::optional<Columns>& columns = scorer.manifest().columns;
  if (!columns || input.slots.front() >= std::ssize(columns->used))
    return input.role == Role::kTime || !columns ? Example() : Example(1);
  const int64_t slot = input.slots.front();
  const Column& column = columns->used[slot];
  if (column.role == Role::kCategory) return known_value(scorer.ids(), slot);
  if (column.role == Role::kList) return Example::array({known_value(scorer.ids(), slot)});
  if (column.role == Role::kVector) return std::vector<int>(column.vector_size);
  const double center = column.transform.center;
  if (column.role != Role::kTime)
    return center == std::trunc(center) && std::abs(center) < 1e15 ? Example(std::llround(center))
                                                                   : Example(center);
  const std::string& format = column.spelling.time_format;
  return absl::FormatTime(format.find('%') != format.npos ? format : "%Y-%m-%d %H:%M:%S",
                          absl::FromUnixSeconds(own_id(column.transform.most)),
                          absl::UTCTimeZone());
}

const char* meaning_of(const InputColumn& column) {
  if (column.is_optional) return "optional: the time at which the user's history ends";
  // In the order of Role.
  constexpr std::array kMeanings = {
      "a number", "a number", "a time", "a category or an id", "a list", "", "a list of numbers"};
  return kMeanings.at(static_cast<size_t>(column.role));
}

}  // namespace

HttpResponse front_page(const std::string& name, const std::string& address, bool needs_token,
                        const ServedModel& model) {
  const Scorer& scorer = model.loaded().scorer();
  const auto text = [](const Example& json) {
    return json.dump(-1, ' ', false, Example::error_handler_t::replace);
  };
  Html rows;
  Example request;
  const auto add = [&](const std::string& column, const std::string& meaning,
                       const Example& example) {
    rows += Html(R"(<tr><td class="long">{}</td><td>{}</td><td class="long">{}</td></tr>)", column,
                 meaning, text(example));
    return example;
  };
  std::string answer = "The answer has the items, the best first, and their scores.";
  if (model.is_ranker()) {
    Example& row = request["rows"][0];
    for (const InputColumn& column : model.columns()) {
      const Example example = add(column.name, meaning_of(column), example_of(column, scorer));
      if (!column.is_optional) row[column.name] = example;
    }
    answer = fmt::format(
        R"(The answer has a score for each row, of: {}. Values that hold for all rows can go in "context".)",
        list_names(model.labels().prediction_names()));
  } else {
    const Columns& columns = *scorer.manifest().columns;
    add("user",
        fmt::format("a value of {}, who gets their saved history unless one is given",
                    columns.user.name),
        nullptr);
    request["history"] =
        add("history", fmt::format("values of {}, the oldest first", columns.item.name),
            Example::array({known_value(scorer.ids(), 0), known_value(scorer.ids(), 0, 1)}));
    request["top"] =
        add("top", "how many items to give", std::min<int64_t>(10, model.limits().rows));
  }
  const std::string command = fmt::format(
      "curl http://{}/{}{} -d '{}'", address, model.is_ranker() ? "predict" : "recommend",
      needs_token ? R"( -H "Authorization: Bearer $HOTROW_TOKEN")" : "",
      absl::StrReplaceAll(text(request), {{"'", R"(\u0027)"}}));
  const ServerLimits& limits = model.limits();
  const std::string more = fmt::format(
      "A request may have {} rows and {}. GET /metrics is for Prometheus, and /v2/models/{} speaks "
      "the Open Inference protocol. The model's checksum is {}.",
      format_count(limits.rows), format_bytes(limits.body_bytes), name, model.checksum());
  const Html body(
      R"({}<div class="cards">{}</div><p class="faint">{}</p>)",
      card("A request to copy", answer,
           Html(R"(<pre style="white-space:pre-wrap;overflow-wrap:anywhere">{}</pre>)", command),
           ""),
      card("What it takes", "A value that is null or left out counts as missing.",
           Html("<table><tr><th>Name</th><th>Value</th><th>Example</th></tr>{}</table>", rows), ""),
      more);
  return {whole_page("hotrow: " + name, body), "text/html; charset=utf-8"};
}

}  // namespace hotrow
