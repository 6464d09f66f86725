#include "server/served_model.h"

#include <numeric>
#include "base/text.h"
#include "server/json.h"

namespace hotrow {
namespace {

/// Names such as f1 and f2 are close, and are two columns.
bool is_misspelling(std::string given, std::string name) {
  for (std::string* text : {&given, &name}) {
    *text = lower_case(*text);
    std::erase_if(*text,
                  [](char letter) { return letter == '_' || letter == ' ' || letter == '-'; });
  }
  if (given == name) return true;
  if (given.size() > name.size() + 1 || name.size() < 5 || edit_distance(given, name) > 1)
    return false;
  for (std::string* text : {&given, &name})
    std::erase_if(*text, [](char letter) { return letter >= '0' && letter <= '9'; });
  return given != name;
}

}  // namespace

ServedModel::ServedModel(const ScoringOptions& options, int64_t threads, const ServerLimits& limits,
                         ServerMetrics& metrics)
    : model_(options),
      limits_(limits),
      metrics_(metrics),
      checksum_(model_.scorer().saved().checksum()) {
  std::error_code gone;
  saved_at_ = last_write_time(model_.scorer().saved().path() / Manifest::kFileName, gone);
  if (gone) saved_at_ = std::filesystem::file_time_type::clock::now();
  model_.prepare_for(threads);
  for (int64_t place = 0; const InputColumn& column : columns()) places_[column.name] = place++;
  for (int64_t place = 0; const InputColumn& column : columns())
    places_.try_emplace(lower_case(column.name), place++);
  const Manifest& manifest = model_.manifest();
  counts_ = metrics.counts_of(
      is_ranker() ? manifest.schema.sparse
                  : std::vector{manifest.columns->item.name, manifest.columns->user.name});
  if (is_ranker()) return;
  model_.with_recommender([&](const Recommender& recommender) {
    has_text_items_ = recommender.item_column().has_text();
  });
}

double ServedModel::age() const {
  return std::chrono::duration<double>(std::filesystem::file_time_type::clock::now() - saved_at_)
      .count();
}

bool ServedModel::has_text(const std::string& feature) const {
  const Manifest& manifest = model_.manifest();
  if (!manifest.columns) return manifest.id_form == "text";
  const IdMap::Texts& texts = model_.scorer().ids().texts();
  const std::optional<int64_t> slot = manifest.columns->slot_of(feature);
  return !slot || texts.empty() ||
         !std::ranges::all_of(texts[*slot], [](const std::string& text) { return text.empty(); });
}

int64_t ServedModel::place_of(std::string_view name) const {
  auto found = places_.find(name);
  if (found == places_.end()) found = places_.find(lower_case(trimmed(name)));
  return found == places_.end() ? kAbsent : found->second;
}

std::string UnusedName::describe() const {
  return fmt::format("{}: column {} is not the model's",
                     row == 0 ? "the context" : fmt::format("row {}", row), quote(name));
}

std::vector<std::string> ServedModel::check_names(const GivenRows& rows,
                                                  std::span<const UnusedName> unused) const {
  constexpr size_t kMostCompared = 64;
  const auto is_null = [](const CellValue& value) { return value.index() == 0; };
  std::vector<std::string> absent, warnings;
  for (size_t place = 0; const InputColumn& column : columns()) {
    const GivenColumn& given = rows.columns[place++];
    const bool is_absent = given.is_absent() && !column.is_optional && rows.rows > 0;
    if (is_absent) absent.push_back(column.name);
    if (!is_absent && (unused.empty() || std::ranges::none_of(given.values, is_null))) continue;
    for (const UnusedName& other : unused.first(std::min(unused.size(), kMostCompared))) {
      if (!is_misspelling(std::string(other.name.substr(0, 256)), column.name)) continue;
      warnings.push_back(
          fmt::format("{}, which has {}. Correct the name.", other.describe(), quote(column.name)));
      if (is_absent) throw DataError("{}", warnings.back());
    }
  }
  if (!absent.empty() && !unused.empty() &&
      std::ranges::all_of(rows.columns, &GivenColumn::is_absent)) {
    throw DataError("{}. The request has none of the model's columns, which are: {}.",
                    unused.front().describe(), list_names(absent));
  }
  if (!absent.empty())
    warnings.push_back(
        fmt::format("No row has these columns, so they count as missing: {}.", list_names(absent)));
  // A model fills in its built histories and its side tables' columns itself.
  const std::optional<Columns>& own = model_.manifest().columns;
  std::vector<std::string> passed_over;
  for (const UnusedName& other : unused) {
    const auto is_filled_in = [&](const Column& column) {
      return column.source != Source::kRow && column.name == other.name;
    };
    if (!absent.empty() || (own && std::ranges::any_of(own->used, is_filled_in)))
      passed_over.emplace_back(other.name);
  }
  if (!passed_over.empty())
    warnings.push_back(fmt::format("The model does not take these columns from a request: {}.",
                                   list_names(passed_over)));
  return warnings;
}

std::vector<double> ServedModel::predict(const GivenRows& rows) {
  if (rows.rows * labels().outputs() > limits_.values()) {
    throw HttpError(413, "The answer would have more than {} scores. Send fewer rows at once.",
                    format_count(limits_.values()));
  }
  const auto count = [&](ScoringWatch& watch) {
    metrics_.count_rows(rows.rows, counts_, watch.columns().tallies());
  };
  return model_.predict(rows, count, false);
}

std::vector<int64_t> ServedModel::ids_of(const GivenColumn& values, const Column& key,
                                         const char* prefix) const {
  const Columns& model = *model_.manifest().columns;
  const Columns own{.used = {key},
                    .missing_values = model.missing_values,
                    .has_default_missing_values = model.has_default_missing_values,
                    .rules = model.rules};
  RowBlock block{prefix, std::vector<int64_t>(values.values.size())};
  std::iota(block.places.begin(), block.places.end(), 1);
  block.columns = {values.cells(0, block.rows(), model, true)};
  const RawRows raw = encode_rows(block, own, Purpose::kPrediction);
  if (!raw.bad_rows.empty()) throw DataError("{}", raw.bad_rows.begin()->second);
  return raw.words;
}

ItemsFound ServedModel::recommend(const ItemsWanted& wanted) {
  if (wanted.user.is_absent() && wanted.history.is_absent())
    throw DataError("The request has neither a user nor a history. Give either, or both.");
  if (wanted.top < 1 || wanted.top > limits_.rows) {
    throw DataError("top is {}. Use a whole number from 1 to {}, which is --max_rows.", wanted.top,
                    limits_.rows);
  }
  require_rows_within(std::ssize(wanted.history.values), limits_);
  const Columns& columns = *model_.manifest().columns;
  const std::vector<int64_t> users = ids_of(wanted.user, columns.user, "user");
  const int64_t user = users.empty() ? kMissingId : users.front();
  std::vector<Event> given;
  for (const int64_t item : ids_of(wanted.history, columns.item, "history: item")) {
    if (item != kMissingId) given.push_back({user, static_cast<double>(given.size()), item});
  }
  const std::span<const Event> saved = model_.scorer().events().events.of(user);

  ItemsFound found;
  std::array<ColumnTally, 2> tallies = {
      ColumnTally{.rows = 1, .missing = given.empty() ? 1 : 0, .ids = std::ssize(given)},
      ColumnTally{.rows = 1,
                  .missing = user == kMissingId ? 1 : 0,
                  .ids = user == kMissingId ? 0 : 1,
                  .unknown = user != kMissingId && saved.empty() ? 1 : 0}};
  model_.with_recommender([&](Recommender& recommender) {
    tallies[0].unknown = std::ranges::count_if(
        given, [&](const Event& event) { return recommender.item_of(event.item) < 0; });
    const Window window{user, wanted.history.is_absent() ? saved : given};
    const auto take = [&](int64_t /*number*/, const Recommendation& best) {
      found.are_popular = best.is_popular;
      for (const ScoredItem& one : best.items) {
        const std::string& text = recommender.ids().texts().front()[one.item];
        found.items.push_back(text.empty() ? std::to_string(recommender.items()[one.item]) : text);
        found.scores.push_back(one.score);
      }
    };
    recommender.recommend({window}, wanted.top, model_.manifest().excludes_seen(), take);
  });
  metrics_.count_rows(1, counts_, tallies);
  if (tallies[0].unknown > 0) {
    found.warnings.push_back(
        fmt::format("The model does not know {} of the history's {} items, and passes over them.",
                    tallies[0].unknown, given.size()));
  }
  if (found.are_popular)
    found.warnings.emplace_back(
        "There is no history of known items, so these are the most popular ones.");
  return found;
}

}  // namespace hotrow
