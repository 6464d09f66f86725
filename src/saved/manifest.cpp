#include "saved/manifest.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json_numbers.h"
#include "base/text.h"
#include "data/table/table_file.h"
#include "options/network_settings.h"
#include "saved/manifest_checksums.h"

namespace hotrow {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kFormatName = "hotrow-model";

template <Named T>
T choice_at(const Json& object, const char* key) {
  const std::string name = object.at(key);
  if (const auto value = from_name<T>(name)) return *value;
  throw Error("{} is {}", key, quote(name));
}

Json model_json(const ModelConfig& model, const Schema& schema) {
  Json tables = Json::array();
  for (const FeatureConfig& table : model.embedding.features) {
    tables.push_back({{"feature", table.feature},
                      {"rows", table.rows},
                      {"pooling", name_of(table.pooling)},
                      {"multi_hot_size", table.multi_hot_size},
                      {"initial_bound", table.initial_bound}});
  }
  Json json = {{"embedding_dim", model.embedding.dim},
               {"embedding_dtype", name_of(model.embedding.row_type)}};
  for (const NetworkSetting& setting : network_settings()) {
    if (setting.suits_task(model))
      setting.visit(model, [&](const auto& value) { json[setting.name] = written_form(value); });
  }
  json.update({{"multi_hot_distribution_type", name_of(model.embedding.multi_hot_distribution)},
               {"exact_multi_hot", model.embedding.exact_multi_hot},
               {"tables", tables}});
  if (model.members > 1) json["members"] = model.members;
  if (const int64_t more = model.dense_features - std::ssize(schema.dense); more > 0)
    json["statistic_inputs"] = more;
  return json;
}

ModelConfig parse_model(const Json& json, const Manifest& manifest) {
  const Schema& schema = manifest.schema;
  const int64_t statistics = whole_number(json.value("statistic_inputs", Json(0)));
  if (statistics < 0 || statistics > 65536 || (statistics > 0) == manifest.statistics_file.empty())
    throw Error("its statistic_inputs are {}", statistics);
  ModelConfig model{.dense_features = std::ssize(schema.dense) + statistics,
                    .labels = manifest.columns ? manifest.columns->labels() : Labels(schema.labels),
                    .embedding = {.dim = whole_number(json.at("embedding_dim")),
                                  .multi_hot_distribution = choice_at<MultiHotDistribution>(
                                      json, "multi_hot_distribution_type"),
                                  .exact_multi_hot = json.at("exact_multi_hot")}};
  for (const NetworkSetting& setting : network_settings()) {
    const bool is_needed = setting.is_torchrecs || setting.is_for_next_item;
    if (!setting.suits_task(model) || (!is_needed && !json.contains(setting.name))) continue;
    setting.visit(model, [&]<class T>(T& value) {
      if constexpr (Named<T>) {
        value = choice_at<T>(json, setting.name);
      } else if constexpr (std::is_same_v<T, LayerSizes>) {
        value = whole_numbers(json.at(setting.name));
      } else if constexpr (std::is_same_v<T, double>) {
        value = json.at(setting.name);
      } else {
        value = whole_number(json.at(setting.name));
      }
    });
  }
  model.members = whole_number(json.value("members", Json(1)));
  if (model.members < 1 || model.members > 64) throw Error("it has {} members", model.members);
  if (json.contains("embedding_dtype"))
    model.embedding.row_type = choice_at<NumberType>(json, "embedding_dtype");
  std::vector<std::string> features;
  for (const Json& table : json.at("tables")) {
    features.push_back(table.at("feature"));
    const double bound = table.value("initial_bound", 0.0);
    if (bound < 0 || bound > 1e30) throw Error("an initial_bound is {}", bound);
    model.embedding.features.push_back(
        {features.back(), whole_number(table.at("rows")), choice_at<Pooling>(table, "pooling"),
         whole_number(table.at("multi_hot_size")), static_cast<float>(bound)});
  }
  if (features != schema.sparse)
    throw Error("its embedding tables are not its schema's sparse features");
  if (model.predicts_next_item() != (manifest.columns && manifest.columns->predicts_next_item()))
    throw Error("its labels do not fit its task");
  if (manifest.columns) model.take_roles(*manifest.columns);
  check_model_config(model);
  return model;
}

constexpr std::array kDateOrderNames = {std::pair{kDayFirst, "day_first"},
                                        std::pair{kMonthFirst, "month_first"},
                                        std::pair{kYearFirst, "year_first"}};

constexpr std::array kLabelNumbers = {
    std::pair{"label_weight", &Label::weight}, std::pair{"center", &Label::center},
    std::pair{"scale", &Label::scale},         std::pair{"lowest", &Label::lowest},
    std::pair{"highest", &Label::highest},     std::pair{"loss_factor", &Label::loss_factor}};

constexpr std::array kKeyColumns = {std::pair{"user", &Columns::user},
                                    std::pair{"item", &Columns::item}};

/// Adds what is not the default.
void add_spelling(const ColumnSpelling& spelling, Json& json) {
  if (!spelling.time_format.empty()) json["time_format"] = spelling.time_format;
  for (const auto& [order, name] : kDateOrderNames) {
    if (spelling.date_order == order) json["date_order"] = name;
  }
  if (spelling.ticks_per_second != 1) json["ticks_per_second"] = spelling.ticks_per_second;
  if (spelling.list_separator != "|") json["list_separator"] = spelling.list_separator;
  if (spelling.has_typed_words) json["has_typed_words"] = true;
  if (!spelling.kept_words.empty()) json["kept_words"] = spelling.kept_words;
  if (spelling.is_boolean) json["is_boolean"] = true;
}

ColumnSpelling parse_spelling(const Json& json) {
  ColumnSpelling spelling{.time_format = json.value("time_format", ""),
                          .ticks_per_second = json.value("ticks_per_second", 1.0),
                          .list_separator = json.value("list_separator", "|"),
                          .has_typed_words = json.value("has_typed_words", false),
                          .kept_words = json.value("kept_words", std::vector<std::string>()),
                          .is_boolean = json.value("is_boolean", false)};
  for (const auto& [order, name] : kDateOrderNames) {
    if (json.value("date_order", "") == name) spelling.date_order = order;
  }
  if (spelling.list_separator.empty() || spelling.ticks_per_second < 1)
    throw Error("a column's spelling is not valid");
  return spelling;
}

/// Adds what is not the default.
void add_label(const Label& label, Json& json) {
  if (label.kind == TaskKind::kBinary && !label.words.empty())
    json.update({{"positive", label.words[1]}, {"negative", label.words[0]}});
  if (label.kind != TaskKind::kBinary) json["task"] = name_of(label.kind);
  if (label.kind == TaskKind::kMulticlass) json["classes"] = label.words;
  if (label.is_soft) json["is_soft"] = true;
  if (label.is_conversion) json["is_conversion"] = true;
  for (const auto& [key, field] : kLabelNumbers) {
    if (label.*field != Label{}.*field) json[key] = label.*field;
  }
}

Label parse_label(const Json& json) {
  Label label{.words = json.value("classes", LabelWords()),
              .is_soft = json.value("is_soft", false),
              .is_conversion = json.value("is_conversion", false)};
  if (json.contains("task")) label.kind = choice_at<TaskKind>(json, "task");
  if (!json.value("positive", "").empty())
    label.words = {json.value("negative", ""), json.at("positive").get<std::string>()};
  for (const auto& [key, field] : kLabelNumbers) label.*field = json.value(key, label.*field);
  const int64_t words = std::ssize(label.words);
  const bool has_its_words = label.kind == TaskKind::kMulticlass
                                 ? words >= 2 && words <= Label::kMostClasses
                                 : words == 0 || words == 2;
  if (!has_its_words || label.scale <= 0 || label.weight < 0 || label.lowest > label.highest)
    throw Error("a label's classes, scale or weight are out of range");
  return label;
}

Json columns_json(const Columns& columns) {
  Json used = Json::array();
  for (const Column& column : columns.used) {
    Json entry = {{"name", column.name}, {"role", name_of(column.role)}};
    if (const NumberTransform& numbers = column.transform; column.is_dense()) {
      entry.update({{"least", numbers.least},
                    {"most", numbers.most},
                    {"center", numbers.center},
                    {"scale", numbers.scale},
                    {"edges", numbers.edges},
                    {"shifts", numbers.shifts}});
    }
    if (column.role == Role::kLabel) add_label(column.label, entry);
    if (column.role == Role::kVector)
      entry.update({{"size", column.vector_size}, {"scale", column.transform.scale}});
    if (column.source != Source::kRow) entry["source"] = name_of(column.source);
    if (!column.history_of.empty())
      entry.update({{"history_of", column.history_of}, {"history_length", column.history_length}});
    add_spelling(column.spelling, entry);
    used.push_back(entry);
  }
  Json json = {{"used", used},
               {"weight", columns.weight},
               {"group", columns.group},
               {"time", columns.time},
               {"missing_values", columns.missing_values}};
  if (columns.rules != ValueRules::kFirst) json["value_rules"] = static_cast<int>(columns.rules);
  if (!columns.has_default_missing_values) json["default_missing_values"] = false;
  if (columns.time_spelling != ColumnSpelling{})
    add_spelling(columns.time_spelling, json["time_spelling"]);
  for (const auto& [key, field] : kKeyColumns) {
    if ((columns.*field).name.empty()) continue;
    json[key] = {{"name", (columns.*field).name}};
    add_spelling((columns.*field).spelling, json[key]);
  }
  return json;
}

void parse_event_fields(const Json& entry, Column& column) {
  if (entry.contains("source")) column.source = choice_at<Source>(entry, "source");
  column.history_of = entry.value("history_of", "");
  const auto size_at = [&](const char* key) {
    const int64_t size = whole_number(entry.at(key));
    if (size < 1 || size > kLongestList)
      throw Error("the {} of {} is {}", key, quote(column.name), size);
    return size;
  };
  if (!column.history_of.empty()) column.history_length = size_at("history_length");
  if (column.role != Role::kVector) return;
  column.vector_size = size_at("size");
  column.transform.scale = entry.at("scale");
  if (!(column.transform.scale > 1e-31))
    throw Error("the scale of {} is not valid", quote(column.name));
}

void require_sound_events(const Columns& columns) {
  const bool has_user = !columns.user.name.empty(), has_item = !columns.item.name.empty();
  bool is_sound = (!columns.keeps_events() || (has_user && has_item && !columns.time.empty())) &&
                  (has_user || !columns.has(Source::kUserData)) &&
                  (has_item || !columns.has(Source::kItemData));
  for (const Column& column : columns.used) {
    const auto owner = columns.slot_of(column.history_of);
    const bool is_list = column.role == Role::kList;
    is_sound &= column.history_of.empty() ? column.source != Source::kEvents
                                          : owner && columns.used[*owner].role == Role::kCategory &&
                                                (is_list || &column == columns.used.data());
    is_sound &= !columns.predicts_next_item() ||
                (&column == columns.used.data()) == (column.source < Source::kItemData);
    is_sound &= column.role != Role::kLabel || column.source == Source::kRow;
  }
  if (!is_sound)
    throw Error("its histories, user features and item features do not fit its columns");
}

Columns parse_columns(const Json& json) {
  Columns columns{
      {}, json.at("weight"), json.at("group"), json.at("time"), json.at("missing_values")};
  columns.has_default_missing_values = json.value("default_missing_values", true);
  columns.time_spelling = parse_spelling(json.value("time_spelling", Json::object()));
  const int64_t rules = whole_number(json.value("value_rules", Json(1)));
  if (rules != 1 && rules != 2) throw Error("its value_rules are {}", rules);
  columns.rules = static_cast<ValueRules>(rules);
  for (const Json& entry : json.at("used")) {
    Column column{.name = entry.at("name"),
                  .role = choice_at<Role>(entry, "role"),
                  .spelling = parse_spelling(entry)};
    if (column.role == Role::kLabel) column.label = parse_label(entry);
    const bool follows_label = !columns.used.empty() && columns.used.back().role == Role::kLabel;
    if (follows_label ? column.role != Role::kLabel : column.label.is_conversion)
      throw Error("the column {} is out of its place", quote(column.name));
    if (column.is_dense()) {
      column.transform = {entry.at("least"), entry.at("most"),  entry.at("center"),
                          entry.at("scale"), entry.at("edges"), whole_numbers(entry.at("shifts"))};
      if (!column.transform.is_valid())
        throw Error("the transform of {} is not valid", quote(column.name));
    }
    parse_event_fields(entry, column);
    columns.used.push_back(std::move(column));
  }
  for (const auto& [key, field] : kKeyColumns) {
    if (json.contains(key))
      columns.*field = {.name = json.at(key).at("name"), .spelling = parse_spelling(json.at(key))};
  }
  require_sound_events(columns);
  return columns;
}

Json usual_values_json(const UsualColumns& columns) {
  Json json = Json::object();
  for (const auto& [name, usual] : columns) {
    json[name] = {{"rows", usual.rows},         {"missing", usual.missing},
                  {"unknown", usual.unknown},   {"out_of_range", usual.out_of_range},
                  {"log_mean", usual.log_mean}, {"log_spread", usual.log_spread}};
  }
  return json;
}

UsualColumns parse_usual_values(const Json& json) {
  UsualColumns columns;
  for (const auto& [name, entry] : json.items()) {
    const UsualValues& usual = columns[name] = {
        whole_number(entry.at("rows")), entry.at("missing"),  entry.at("unknown"),
        entry.at("out_of_range"),       entry.at("log_mean"), entry.at("log_spread")};
    const auto [least, most] = std::minmax({usual.missing, usual.unknown, usual.out_of_range});
    if (usual.rows < 1 || least < 0 || most > 1)
      throw Error("the usual_values of {} are not shares of some rows", quote(name));
  }
  return columns;
}

Manifest parse_manifest(const Json& json) {
  const Json& schema = json.at("schema");
  Manifest manifest{.schema = {schema.at("dense"), schema.at("sparse"), schema.at("labels")},
                    .dense_transform = json.at("dense_transform"),
                    .id_form = json.value("id_form", ""),
                    .seed = static_cast<uint64_t>(whole_number(json.at("seed"))),
                    .training = json.value("training", std::map<std::string, std::string>()),
                    .weight_files = json.at("weight_files"),
                    .vocabulary_file = json.value("vocabulary_file", ""),
                    .optimizer_files = json.value("optimizer_files", std::vector<std::string>()),
                    .checkpoint_file = json.value("checkpoint_file", ""),
                    .text_file = json.value("text_file", ""),
                    .id_numbering = json.value("id_numbering", ""),
                    .id_values_file = json.value("id_values_file", ""),
                    .statistics_file = json.value("statistics_file", ""),
                    .events_file = json.value("events_file", ""),
                    .ledger_file = json.value("id_counts_file", "")};
  if (json.contains("bag_sizes")) {
    manifest.bag_sizes = whole_numbers(json.at("bag_sizes"));
    const auto is_size = [](int64_t size) { return size > 0 && size < int64_t{1} << 32; };
    if (manifest.bag_sizes.size() != manifest.schema.sparse.size() ||
        !std::ranges::all_of(manifest.bag_sizes, is_size))
      throw Error("its bag_sizes are not a size for each sparse feature");
  }
  if (json.contains("columns")) {
    manifest.columns = parse_columns(json.at("columns"));
    if (manifest.columns->schema() != manifest.schema)
      throw Error("its columns are not its schema's");
  }
  if (json.contains("usual_values"))
    manifest.usual_values = parse_usual_values(json.at("usual_values"));
  manifest.model = parse_model(json.at("model"), manifest);
  std::vector<std::string> names = manifest.weight_files;
  if (!manifest.vocabulary_file.empty()) names.push_back(manifest.vocabulary_file);
  if (!manifest.text_file.empty()) names.push_back(manifest.text_file);
  if (!manifest.id_values_file.empty()) names.push_back(manifest.id_values_file);
  if (!manifest.statistics_file.empty()) names.push_back(manifest.statistics_file);
  if (!manifest.events_file.empty()) names.push_back(manifest.events_file);
  if (!manifest.ledger_file.empty()) names.push_back(manifest.ledger_file);
  if (!manifest.checkpoint_file.empty()) names.push_back(manifest.checkpoint_file);
  names.insert(names.end(), manifest.optimizer_files.begin(), manifest.optimizer_files.end());
  for (const std::string& name : names) {
    if (Path(name).has_parent_path()) throw Error("{} is outside the model", quote(name));
    const Json& entry = json.at("files").at(name);
    manifest.files[name] = {whole_number(entry.at("bytes")), entry.at("xxh3")};
  }
  return manifest;
}

}  // namespace

Manifest Manifest::parse(std::string_view text, const Path& path) {
  Manifest manifest;
  int64_t version = 0;
  try {
    const Json json = Json::parse(text);
    if (json.at("format") != kFormatName) throw Error("its format is not {}", kFormatName);
    version = whole_number(json.at("version"));
    if (version < 1) throw Error("its version is {}", version);
    if (version <= kVersion) manifest = parse_manifest(json);
  } catch (const std::exception& error) {
    std::string_view cause = error.what();
    if (cause.ends_with('.')) cause.remove_suffix(1);
    throw DataError("{}: not a valid hotrow manifest: {}. Copy the model again.", path.native(),
                    cause);
  }
  if (version > kVersion) {
    throw DataError(
        "{}: the model has format version {}, and this hotrow reads up to {}. Upgrade hotrow.",
        path.native(), version, kVersion);
  }
  return manifest;
}

int64_t Manifest::version() const {
  const auto is_spelt = [](const Column& column) { return column.spelling != ColumnSpelling{}; };
  const auto has_other_label = [](const Column& column) {
    return column.label.kind != TaskKind::kBinary || column.label.is_soft;
  };
  const auto is_new_in_6 = [](const Column& column) {
    return column.role == Role::kVector || column.history_length > 0;
  };
  if (columns && (!columns->user.name.empty() || !columns->item.name.empty() ||
                  std::ranges::any_of(columns->used, is_new_in_6)))
    return 6;
  if (model.has_towers() || model.members > 1 || !statistics_file.empty() ||
      (columns && std::ranges::any_of(columns->used, has_other_label)))
    return 5;
  if (model.interaction == InteractionType::kDeepFm) return 4;
  if (columns &&
      (columns->rules != ValueRules::kFirst || std::ranges::any_of(columns->used, is_spelt)))
    return 4;
  if (model.embedding.row_type != NumberType::kFloat32) return 3;
  return has_own_design() ? 2 : 1;
}

bool Manifest::has_own_design() const {
  const bool has_bounds =
      std::ranges::any_of(model.embedding.features,
                          [](const FeatureConfig& table) { return table.initial_bound != 0; });
  const bool has_new_layers = model.dcn_rank == 0 ||
                              model.dcn_structure != DcnStructure::kStacked ||
                              model.normalization != Normalization::kNone;
  return columns || has_bounds || has_new_layers;
}

void Manifest::write(const Path& directory) const {
  Json json = {
      {"format", kFormatName},
      {"version", version()},
      {"written_by", "hotrow " HOTROW_VERSION},
      {"schema", {{"dense", schema.dense}, {"sparse", schema.sparse}, {"labels", schema.labels}}},
      {"dense_transform", dense_transform},
      {"id_form", id_form},
      {"seed", seed},
      {"model", model_json(model, schema)},
      {"training", training},
      {"weight_files", weight_files}};
  if (!vocabulary_file.empty()) json["vocabulary_file"] = vocabulary_file;
  if (!text_file.empty()) json["text_file"] = text_file;
  if (!id_numbering.empty()) json["id_numbering"] = id_numbering;
  if (!id_values_file.empty()) json["id_values_file"] = id_values_file;
  if (!statistics_file.empty()) json["statistics_file"] = statistics_file;
  if (!events_file.empty()) json["events_file"] = events_file;
  if (!bag_sizes.empty()) json["bag_sizes"] = bag_sizes;
  if (columns) json["columns"] = columns_json(*columns);
  if (!usual_values.empty()) json["usual_values"] = usual_values_json(usual_values);
  if (!ledger_file.empty()) json["id_counts_file"] = ledger_file;
  if (!optimizer_files.empty() || !checkpoint_file.empty())
    json["optimizer_files"] = optimizer_files;
  if (!checkpoint_file.empty()) json["checkpoint_file"] = checkpoint_file;
  for (const auto& [name, entry] : files) {
    json["files"][name] = {{"bytes", entry.bytes}, {"xxh3", entry.xxh3}};
  }
  add_own_checksums(json);
  write_file_atomically(directory / kFileName, json.dump(2) + "\n");
}

std::string columns_to_text(const Columns& columns) {
  return columns_json(columns).dump();
}

Columns columns_from_text(const std::string& text) {
  return parse_columns(Json::parse(text));
}

}  // namespace hotrow
