#include "serve/export/onnx_inputs.h"

#include <limits>
#include <numeric>

#include "base/error.h"
#include "base/text.h"
#include "data/dataset.h"
#include "data/table/cell.h"
#include "data/table/times.h"
#include "features/features.h"
#include "serve/export/onnx_numbers.h"
#include "serve/export/onnx_tables.h"

namespace hotrow {
namespace {

OnnxGraph::OpenShape bag_shape(const std::string& feature) {
  return {OnnxGraph::kBatch, feature + "_length"};
}

// --missing_values may name a number, such as -999, or a time.

OnnxGraph::Value with_missing_ids(OnnxGraph& graph, const Columns& columns, OnnxGraph::Value ids) {
  for (const std::string& word : columns.missing_values) {
    const Cell cell = read_cell(word, {});
    if (cell.kind != Cell::kInteger && cell.kind != Cell::kTime) continue;
    const int64_t id = cell.kind == Cell::kTime ? own_id(cell.number) : cell.integer;
    ids = graph.op("Where",
                   {graph.op("Equal", {ids, graph.integer(id)}), graph.integer(kMissingId), ids});
  }
  return ids;
}

OnnxGraph::Value with_missing_numbers(OnnxGraph& graph, const Columns& columns, Role role,
                                      OnnxGraph::Value x) {
  for (const std::string& word : columns.missing_values) {
    const Cell cell = read_cell(word, {});
    if (!cell.is_number() && (cell.kind != Cell::kTime || role != Role::kTime)) continue;
    x = graph.op("Where", {graph.op("Equal", {x, graph.float64(cell.number)}),
                           graph.float64(std::numeric_limits<double>::quiet_NaN()), x});
  }
  return x;
}

/// As ColumnReader reads a time that is a number.
OnnxGraph::Value as_seconds(OnnxGraph& graph, const ColumnSpelling& spelling, ValueRules rules,
                            const OnnxGraph::Value& count) {
  const auto with = [&](const char* type, const OnnxGraph::Value& value, double number) {
    return graph.op(type, {value, graph.float64(number)});
  };
  if (const TimeUnit* unit = time_unit_named(spelling.time_format)) {
    const auto time =
        with("Div", with("Mul", with("Sub", count, unit->origin), unit->seconds), unit->ticks);
    return unit->counts_days() ? with("Div", graph.op("Round", {with("Mul", time, 1000)}), 1000)
                               : time;
  }
  OnnxGraph::Value seconds = count;
  for (int step = 0; step < 3; ++step) {
    const auto is_finer = with("Greater", graph.op("Abs", {seconds}), most_seconds(rules));
    seconds = graph.op("Where", {is_finer, with("Div", seconds, 1000), seconds});
  }
  if (spelling.ticks_per_second == 1) return seconds;
  const auto is_usual = graph.op("And", {with("GreaterOrEqual", seconds, kFirstUsualSecond),
                                         with("LessOrEqual", seconds, kLastUsualSecond)});
  return graph.op("Where", {is_usual, seconds, with("Div", count, spelling.ticks_per_second)});
}

OnnxGraph::Value add_number(OnnxGraph& graph, const Columns& columns, const Column& column) {
  const auto input = [&](const std::string& what) {
    return graph.input(column.name, OnnxType::kDouble, {OnnxGraph::kBatch},
                       what + ", if missing NaN.");
  };
  if (column.role != Role::kTime)
    return with_missing_numbers(graph, columns, column.role, input("A number"));
  const auto count = input(describe_time_input(column));
  return as_seconds(graph, column.spelling, columns.rules,
                    with_missing_numbers(graph, columns, column.role, count));
}

bool takes_words(OnnxGraph& graph, const ExportedModel& model, int64_t feature) {
  const OnnxTable table(graph, model, feature);
  const std::optional<OnnxTable> counted = table.for_statistics();
  // Only its statistics know the ids of a column in which none is common enough for a row.
  return (counted && counted->has_words()) ||
         (table.has_words() && !(counted && model.ids->vocabularies()[feature].empty()));
}

/// Makes padding of all but the last `length` rows that are not padding.
OnnxGraph::Value last_rows(OnnxGraph& graph, const OnnxGraph::Value& rows, int64_t length) {
  const auto is_id =
      graph.cast(graph.op("GreaterOrEqual", {rows, graph.integer(0)}), OnnxType::kInt64);
  const auto from_end = graph.op("CumSum", {is_id, graph.integer(1)}, {{"reverse", 1}});
  return graph.op(
      "Where", {graph.op("Greater", {from_end, graph.integer(length)}), graph.integer(-1), rows});
}

void add_history(OnnxGraph& graph, const ExportedModel& model, int64_t feature,
                 const OnnxGraph::Value& rows, OnnxFeatures& features) {
  features.masks[feature] =
      graph.cast(graph.op("GreaterOrEqual", {rows, graph.integer(0)}), OnnxType::kFloat);
  features.pooled[feature] =
      OnnxTable(graph, model, *model.tables()[feature].history_of).vectors(rows);
}

/// Returns its dense features.
OnnxGraph::Value add_vector(OnnxGraph& graph, const ExportedModel& model, int64_t feature,
                            OnnxFeatures& features) {
  const Column& column = model.manifest.columns->used[feature];
  const auto input =
      graph.input(column.name, OnnxType::kFloat, {OnnxGraph::kBatch, column.vector_size},
                  "A vector, if missing NaN.");
  const auto is_missing = graph.op("IsNaN", {input});
  const auto rows =
      graph.op("Where", {graph.op("Gather", {is_missing, graph.integer(0)}, {{"axis", 1}}),
                         graph.integer(IdMap::kMissingRow),
                         graph.integer(model.row_of(feature, kVectorId))});
  features.pooled[feature] = OnnxTable(graph, model, feature).vectors(rows);
  const auto scaled =
      graph.op("Mul", {graph.op("Where", {is_missing, graph.float32(0), input}),
                       graph.float32(static_cast<float>(1 / column.transform.scale))});
  return graph.op(
      "Clip", {scaled, graph.float32(-kLargestVectorValue), graph.float32(kLargestVectorValue)});
}

/// From the numbers and then the vectors, to the order of the columns.
OnnxGraph::Value with_vectors(OnnxGraph& graph, const Columns& columns,
                              const OnnxGraph::Value& numbers,
                              std::vector<OnnxGraph::Value> vectors) {
  if (!numbers.empty()) vectors.insert(vectors.begin(), numbers);
  std::vector<int64_t> order;
  int64_t next_number = 0, next_in_vector = std::ranges::count_if(columns.used, &Column::is_dense);
  for (const Column& column : columns.used) {
    for (int64_t i = 0; i < column.dense_inputs(); ++i)
      order.push_back(column.is_dense() ? next_number++ : next_in_vector++);
  }
  return graph.op("Gather", {graph.op("Concat", vectors, {{"axis", 1}}), graph.list(order)},
                  {{"axis", 1}});
}

void add_category(OnnxGraph& graph, const ExportedModel& model, int64_t feature,
                  OnnxFeatures& features) {
  const Columns& columns = *model.manifest.columns;
  const Column& column = columns.used[feature];
  const OnnxTable table(graph, model, feature);
  const std::optional<OnnxTable> counted = table.for_statistics();
  const bool is_list = column.role == Role::kList;
  const bool has_words = takes_words(graph, model, feature);
  const auto input = graph.input(
      column.name, has_words ? OnnxType::kString : OnnxType::kInt64,
      is_list ? bag_shape(column.name) : OnnxGraph::OpenShape{OnnxGraph::kBatch},
      fmt::format("{} {} {}.", is_list ? "A list of categories," : "A category,",
                  is_list ? "padded with" : "if missing", has_words ? "\"\"" : "-2^63"));
  const auto rows_in = [&](const OnnxTable& any) {
    return has_words ? any.rows_of_words(input, column)
                     : any.rows_of_ids(with_missing_ids(graph, columns, input), is_list);
  };
  const auto rows = rows_in(table);
  features.pooled[feature] =
      is_list ? table.pool(table.with_empty_as_missing(rows), true) : table.vectors(rows);
  if (counted) features.slots[feature] = rows_in(*counted);
}

OnnxFeatures add_table_columns(OnnxGraph& graph, const ExportedModel& model) {
  OnnxFeatures features;
  std::vector<OnnxNumber> numbers;
  std::vector<OnnxGraph::Value> vectors;
  const Columns& columns = *model.manifest.columns;
  for (const Column& column : columns.used) {
    if (!column.is_sparse()) continue;
    const int64_t table = std::ssize(features.pooled);
    features.pooled.emplace_back();
    if (column.is_dense()) {
      numbers.push_back({column, table, add_number(graph, columns, column)});
    } else if (column.role == Role::kVector) {
      vectors.push_back(add_vector(graph, model, table, features));
    } else if (!column.history_of.empty()) {
      add_history(graph, model, table, add_history_input(graph, model, table), features);
    } else {
      add_category(graph, model, table, features);
    }
  }
  add_number_features(graph, model, numbers, features);
  if (!vectors.empty()) features.dense = with_vectors(graph, columns, features.dense, vectors);
  return features;
}

OnnxGraph::Value add_counts(OnnxGraph& graph, const Manifest& manifest) {
  std::vector<OnnxGraph::Value> inputs;
  inputs.reserve(manifest.schema.dense.size());
  for (const std::string& name : manifest.schema.dense) {
    inputs.push_back(
        graph.input(name, OnnxType::kDouble, {OnnxGraph::kBatch}, "A count, if missing NaN."));
  }
  auto x = stack_columns(graph, inputs);
  x = graph.op("Where", {graph.op("IsNaN", {x}), graph.float64(0), x});
  if (const auto added = logarithm_offset(manifest.dense_transform)) {
    const auto offset = graph.float64(*added);
    x = graph.op("Log", {graph.op("Max", {graph.op("Add", {x, offset}), graph.float64(1)})});
  } else if (manifest.dense_transform != "none") {
    throw Error("The dense transform {} cannot be put in an ONNX model. Add --onnx_inputs rows.",
                quote(manifest.dense_transform));
  }
  return graph.cast(x, OnnxType::kFloat);
}

OnnxFeatures add_criteo_columns(OnnxGraph& graph, const ExportedModel& model) {
  OnnxFeatures features;
  if (!model.manifest.schema.dense.empty()) features.dense = add_counts(graph, model.manifest);
  for (const FeatureConfig& config : model.tables()) {
    const OnnxTable table(graph, model, std::ssize(features.pooled));
    // Older models do not record whether its data had one id in a bag or several.
    const auto ids = graph.input(config.feature, OnnxType::kInt64, bag_shape(config.feature),
                                 "A bag of ids, usually of one; if missing -2^63.");
    if (const std::optional<OnnxTable> counted = table.for_statistics()) {
      features.slots[std::ssize(features.pooled)] =
          counted->rows_of_ids(graph.op("Gather", {ids, graph.integer(0)}, {{"axis", 1}}));
    }
    features.pooled.push_back(table.pool(table.rows_of_ids(ids), false));
  }
  return features;
}

OnnxGraph::Value slots_of_pairs(OnnxGraph& graph, std::vector<int64_t> keys,
                                const OnnxGraph::Value& first, const OnnxGraph::Value& second) {
  std::vector<int64_t> slots(keys.size());
  std::iota(slots.begin(), slots.end(), IdMap::kFirstIdRow);
  // An encoder needs some key.
  keys.push_back(IdStatistics::kNoPair);
  slots.push_back(IdStatistics::kUnknownSlot);
  const auto key =
      graph.op("Add", {graph.op("Mul", {first, graph.integer(int64_t{1} << 32)}), second});
  return graph.op("LabelEncoder", {key},
                  {{"keys_int64s", keys},
                   {"values_int64s", slots},
                   {"default_int64", int{IdStatistics::kUnknownSlot}}});
}

/// Appends their inputs to the dense features.
void add_statistics(OnnxGraph& graph, const IdStatistics& all, OnnxFeatures& features) {
  std::vector<OnnxGraph::Value> dense, found;
  if (!features.dense.empty()) dense.push_back(features.dense);
  const int64_t width = all.plan.inputs_each();
  for (int64_t i = 0; i < std::ssize(all.plan.statistics); ++i) {
    const std::vector<StatisticKey>& keys = all.plan.statistics[i].keys;
    OnnxGraph::Value slots =
        keys.size() > 2 ? found[all.plan.prefix_of(i)] : features.slots.at(keys[0].feature);
    if (keys.size() > 1)
      slots = slots_of_pairs(graph, all.pairs.vocabularies()[i], slots,
                             features.slots.at(keys.back().feature));
    found.push_back(slots);
    std::vector<float> inputs(all.slots(i) * width);
    for (int64_t slot = 0; slot < all.slots(i); ++slot)
      all.inputs_of(i, slot, &inputs[slot * width]);
    dense.push_back(
        graph.op("Gather", {graph.constant(std::move(inputs), {all.slots(i), width}), slots}));
  }
  features.dense = graph.op("Concat", dense, {{"axis", 1}});
}

}  // namespace

OnnxGraph::Value add_history_input(OnnxGraph& graph, const ExportedModel& model, int64_t feature) {
  const Columns& columns = *model.manifest.columns;
  Column column = columns.used[feature];
  column.role = Role::kList;
  const int64_t owner = *model.tables()[feature].history_of;
  const OnnxTable table(graph, model, owner);
  const bool has_words = takes_words(graph, model, owner);
  const auto input = graph.input(
      column.name, has_words ? OnnxType::kString : OnnxType::kInt64, bag_shape(column.name),
      fmt::format("A history, oldest first, padded with {}.", has_words ? "\"\"" : "-2^63"));
  return last_rows(graph,
                   has_words ? table.rows_of_words(input, column)
                             : table.rows_of_ids(with_missing_ids(graph, columns, input), true),
                   column.history_length);
}

std::string describe_time_input(const Column& column) {
  if (const TimeUnit* unit = time_unit_named(column.spelling.time_format))
    return fmt::format("A time as a number, in the unit of --time_format {}", unit->name);
  return "A time in UTC as seconds since 1970, or as milli-, micro- or nanoseconds";
}

OnnxFeatures add_column_inputs(OnnxGraph& graph, const ExportedModel& model) {
  OnnxFeatures features =
      model.manifest.columns ? add_table_columns(graph, model) : add_criteo_columns(graph, model);
  if (model.statistics) add_statistics(graph, *model.statistics, features);
  return features;
}

OnnxFeatures add_row_inputs(OnnxGraph& graph, const ExportedModel& model) {
  OnnxFeatures features;
  if (const int64_t width = model.config().dense_features; width > 0) {
    features.dense = graph.input("dense", OnnxType::kFloat, {OnnxGraph::kBatch, width},
                                 "The dense features, transformed.");
  }
  for (const FeatureConfig& config : model.tables()) {
    const auto rows =
        graph.input("rows." + config.feature, OnnxType::kInt64, bag_shape(config.feature),
                    "Embedding row indices, padded with -1.");
    const int64_t feature = std::ssize(features.pooled);
    features.pooled.push_back(
        config.history_of ? "" : OnnxTable(graph, model, feature).pool(rows, true));
    if (config.history_of)
      add_history(graph, model, feature, last_rows(graph, rows, config.history_length), features);
  }
  return features;
}

}  // namespace hotrow
