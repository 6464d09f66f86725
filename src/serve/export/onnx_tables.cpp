#include "serve/export/onnx_tables.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>

#include <algorithm>
#include <numeric>

#include "data/table/cell.h"
#include "data/table/times.h"

namespace hotrow {
namespace {

constexpr int64_t kPaddingRow = -1;

/// "no", "No", "nO" and "NO".
std::vector<std::string> in_every_case(const std::string& word) {
  std::vector<std::string> spellings = {word};
  for (size_t place = 0; place < word.size(); ++place) {
    if (!absl::ascii_islower(word[place])) continue;
    for (size_t i = 0, count = spellings.size(); i < count; ++i) {
      spellings.push_back(spellings[i]);
      spellings.back()[place] = absl::ascii_toupper(word[place]);
    }
  }
  return spellings;
}

/// A date among a category's words has its second for an id, and no text.
std::vector<std::string> as_times(int64_t id, bool with_times_of_day) {
  const auto seconds = static_cast<double>(id);
  const bool is_day = id % static_cast<int64_t>(kSecondsPerDay) == 0 && std::abs(seconds) < 3e11;
  const bool is_usual = seconds >= kFirstUsualSecond && seconds <= kLastUsualSecond;
  std::vector<std::string> spellings;
  if (!is_day && !(is_usual && with_times_of_day)) return spellings;
  for (const char* format : {"%E4Y-%m-%d %H:%M:%S", "%E4Y-%m-%dT%H:%M:%S", "%E4Y-%m-%dT%H:%M:%SZ"})
    spellings.push_back(format_time(format, seconds));
  if (id % 60 == 0) spellings.push_back(format_time("%E4Y-%m-%d %H:%M", seconds));
  if (is_day) {
    spellings.push_back(format_time("%E4Y-%m-%d", seconds));
    spellings.push_back(format_time("%E4Y/%m/%d", seconds));
  }
  return spellings;
}

}  // namespace

std::optional<OnnxTable> OnnxTable::for_statistics() const {
  if (!model_.statistics ||
      std::ranges::count(model_.statistics->plan.keys(), table_, &StatisticKey::feature) == 0)
    return std::nullopt;
  OnnxTable other = *this;
  other.ids_ = &model_.statistics->ids;
  return other;
}

bool OnnxTable::has_words() const {
  if (ids_ == nullptr || ids_->texts().empty()) return false;
  const std::vector<std::string>& texts = ids_->texts()[table_];
  return texts.empty() || !std::ranges::all_of(texts, &std::string::empty);
}

OnnxTable::Value OnnxTable::rows_of_ids(const Value& ids, bool is_list) const {
  const int64_t missing_row = is_list ? kPaddingRow : IdMap::kMissingRow;
  if (ids_ == nullptr) {
    return graph_.op("Where", {graph_.op("Equal", {ids, graph_.integer(kMissingId)}),
                               graph_.integer(missing_row),
                               graph_.op("Mod", {ids, graph_.integer(config_.rows)})});
  }
  std::vector<int64_t> keys = ids_->vocabularies()[table_];
  std::vector<int64_t> rows(keys.size());
  std::iota(rows.begin(), rows.end(), IdMap::kFirstIdRow);
  keys.push_back(kMissingId);
  rows.push_back(missing_row);
  return graph_.op(
      "LabelEncoder", {ids},
      {{"keys_int64s", keys}, {"values_int64s", rows}, {"default_int64", int{IdMap::kRareRow}}});
}

OnnxTable::Value OnnxTable::rows_of_words(const Value& words, const Column& column) const {
  // A graph cannot parse a cell, so the spellings that hotrow reads alike are all listed.
  std::vector<std::string> keys;
  std::vector<int64_t> rows;
  absl::flat_hash_set<std::string> listed;
  const auto add = [&](const std::vector<std::string>& spellings, int64_t row) {
    for (const std::string& spelling : spellings) {
      if (!listed.insert(spelling).second) continue;
      keys.push_back(spelling);
      rows.push_back(row);
    }
  };
  const Columns& columns = *model_.manifest.columns;
  const int64_t missing_row = column.role == Role::kList ? kPaddingRow : IdMap::kMissingRow;
  add({""}, missing_row);
  for (const std::string& word : columns.missing_values) {
    const Cell cell = read_cell(word, {});
    add({word}, missing_row);
    if (cell.kind == Cell::kInteger && columns.rules != ValueRules::kFirst)
      add({std::to_string(cell.integer), std::to_string(cell.integer) + ".0"}, missing_row);
  }
  for (const char* word : kMissingWords) {
    if (columns.has_default_missing_values && !column.spelling.has_typed_words)
      add(in_every_case(word), missing_row);
  }
  // Beyond this many, numbers in the range of times are taken for ids, to keep the graph small.
  constexpr int64_t kMostTimes = 1 << 16;
  const bool has_few_numbers = std::ranges::count(ids_->texts()[table_], "") <= kMostTimes;
  const std::vector<int64_t>& ids = ids_->vocabularies()[table_];
  for (int64_t i = 0; i < std::ssize(ids); ++i) {
    const std::string& text = ids_->texts()[table_][i];
    const int64_t row = IdMap::kFirstIdRow + i;
    if (text.empty()) {
      add({std::to_string(ids[i]), std::to_string(ids[i]) + ".0"}, row);
      add(as_times(ids[i], has_few_numbers), row);
    } else {
      if (column.spelling.is_boolean && text == "true") add({"1", "1.0", "t", "T"}, row);
      if (column.spelling.is_boolean && text == "false") add({"0", "0.0", "f", "F"}, row);
      add(text == "true" || text == "false" ? in_every_case(text) : std::vector{text}, row);
    }
  }
  return graph_.op(
      "LabelEncoder", {words},
      {{"keys_strings", keys}, {"values_int64s", rows}, {"default_int64", int{IdMap::kRareRow}}});
}

OnnxTable::Value OnnxTable::with_empty_as_missing(const Value& rows) const {
  const Value is_id = graph_.op("Greater", {rows, graph_.integer(kPaddingRow)});
  const Value length =
      graph_.op("ReduceSum", {graph_.cast(is_id, OnnxType::kInt64), graph_.integers({1})});
  const Value last =
      graph_.op("Where", {graph_.op("Equal", {length, graph_.integer(0)}),
                          graph_.integer(IdMap::kMissingRow), graph_.integer(kPaddingRow)});
  return graph_.op("Concat", {rows, last}, {{"axis", 1}});
}

OnnxTable::Value OnnxTable::vectors(const Value& rows) const {
  const Value weights = graph_.weights(
      config_.tensor_name(), {config_.rows, model_.dim()},
      [&model = model_, table = table_](ByteSink sink) { model.write_pooled_bags(table, sink); });
  return graph_.op("Gather", {weights, rows});
}

OnnxTable::Value OnnxTable::pool(const Value& rows, bool has_padding) const {
  const auto sum_over_bag = [&](const Value& values) {
    return graph_.op("ReduceSum", {values, graph_.integers({1})}, {{"keepdims", 0}});
  };
  if (!has_padding && config_.pooling == Pooling::kSum) return sum_over_bag(vectors(rows));
  // Row -1 is the last to Gather, so padding is looked up too, and then counts for nothing.
  const Value is_id = graph_.op("Greater", {rows, graph_.integer(kPaddingRow)});
  const Value counts =
      graph_.op("Unsqueeze", {graph_.cast(is_id, OnnxType::kFloat), graph_.integers({2})});
  Value sum = sum_over_bag(graph_.op("Mul", {vectors(rows), counts}));
  if (config_.pooling == Pooling::kSum) return sum;
  return graph_.op("Div", {sum, graph_.op("Max", {sum_over_bag(counts), graph_.float32(1)})});
}

}  // namespace hotrow
