#include "serve/export/torchrec_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "options/names.h"

namespace hotrow {
namespace {

const char* torchrec_class(const ModelConfig& config) {
  if (config.interaction == InteractionType::kOriginal) return "DLRM";
  return config.interaction == InteractionType::kDcn ? "DLRM_DCN" : "DLRM_Projection";
}

/// The tables under names that a PyTorch module can have, which is with no dot.
std::vector<FeatureConfig> renamed_tables(const ExportedModel& model) {
  std::vector<FeatureConfig> tables = model.tables();
  for (FeatureConfig& table : tables) {
    std::string name = table.feature;
    std::ranges::replace(name, '.', '_');
    if (name == table.feature) continue;
    while (std::ranges::count(tables, name, &FeatureConfig::feature) > 0) name += '_';
    table.feature = name;
  }
  return tables;
}

nlohmann::ordered_json torchrec_description(const ExportedModel& model) {
  const ModelConfig& config = model.config();
  nlohmann::ordered_json arguments = {
      {"dense_in_features", std::max<int64_t>(config.dense_features, 1)},
      {"dense_arch_layer_sizes", config.dense_layers},
      {"over_arch_layer_sizes", config.over_layers}};
  if (config.interaction == InteractionType::kDcn) {
    arguments["dcn_num_layers"] = config.dcn_layers;
    arguments["dcn_low_rank_dim"] = config.dcn_rank;
  } else if (config.interaction == InteractionType::kProjection) {
    arguments["interaction_branch1_layer_sizes"] = config.branch1_layers;
    arguments["interaction_branch2_layer_sizes"] = config.branch2_layers;
  }
  auto tables = nlohmann::ordered_json::array();
  for (const FeatureConfig& table : renamed_tables(model)) {
    tables.push_back({{"name", "t_" + table.feature},
                      {"feature", model.tables()[tables.size()].feature},
                      {"num_embeddings", table.rows},
                      {"embedding_dim", model.config().embedding.dim},
                      {"pooling", name_of(table.pooling)}});
  }
  std::vector<int64_t> outputs(config.labels.size());
  for (int64_t i = 0; i < config.labels.size(); ++i) outputs[i] = config.labels[i].outputs();
  return {{"class", torchrec_class(config)},
          {"arguments", arguments},
          {"tables", tables},
          {"dcn_structure",
           name_of(config.is_parallel() ? DcnStructure::kParallel : DcnStructure::kStacked)},
          {"normalization", name_of(config.normalization)},
          {"towers", config.has_towers() ? outputs : std::vector<int64_t>()},
          {"dense_features", model.manifest.schema.dense},
          {"dense_transform", model.manifest.dense_transform},
          {"labels", model.manifest.schema.labels}};
}

}  // namespace

void write_torchrec_file(const Path& path, const ExportedModel& model) {
  const ModelConfig& config = model.config();
  if (config.interaction == InteractionType::kDeepFm || config.members > 1 ||
      !config.embedding.histories().empty() ||
      (config.has_towers() && config.multi_task != MultiTask::kTowers))
    throw OptionError("TorchRec has no model of this network. End --output in .onnx.");
  std::vector<TensorInfo> tensors;
  for (const auto& [name, tensor] : model.weights.dense_tensors()) {
    tensors.push_back({name, tensor->dtype, tensor->shape});
  }
  for (const FeatureConfig& table : renamed_tables(model)) {
    tensors.push_back({table.tensor_name(), "F32", {table.rows, model.config().embedding.dim}});
  }
  std::map<std::string, std::string> metadata = {{"format", "pt"},
                                                 {"torchrec", torchrec_description(model).dump()}};
  if (model.manifest.columns) metadata["columns"] = columns_to_text(*model.manifest.columns);

  SafetensorsWriter writer(path, tensors, metadata);
  const auto append = [&](std::span<const std::byte> bytes) { writer.append(bytes); };
  for (const auto& [name, tensor] : model.weights.dense_tensors()) append(tensor->bytes);
  for (int64_t table = 0; table < std::ssize(model.tables()); ++table) {
    model.write_table(table, append);
  }
  writer.commit();
}

void write_bag_file(const Path& path, const ExportedModel& model) {
  std::vector<TensorInfo> tensors;
  for (const FeatureConfig& table : model.tables()) {
    if (table.multi_hot_size == 1) continue;
    const char* type = table.rows <= std::numeric_limits<int32_t>::max() ? "I32" : "U32";
    tensors.push_back({table.feature, type, {table.rows, table.multi_hot_size}});
  }
  SafetensorsWriter writer(path, tensors);
  for (int64_t table = 0; table < std::ssize(model.tables()); ++table) {
    if (model.tables()[table].multi_hot_size == 1) continue;
    model.write_bags(table, [&](std::span<const std::byte> bytes) { writer.append(bytes); });
  }
  writer.commit();
}

std::vector<std::string> torchrec_notes(const ExportedModel& model) {
  const ModelConfig& config = model.config();
  if (model.tables().empty()) {
    return {
        "TorchRec has no model without embedding tables. The tensors have the names that its parts "
        "use."};
  }
  std::vector<std::string> lacks;
  if (config.interaction == InteractionType::kDcn && config.dcn_rank == 0) {
    lacks.emplace_back("full-rank cross layers");
  }
  if (config.is_parallel()) lacks.emplace_back("parallel structure");
  if (config.has_towers()) lacks.emplace_back("towers");
  if (config.normalization != Normalization::kNone) {
    lacks.push_back(fmt::format("{} normalisation", name_of(config.normalization)));
  }

  std::vector<std::string> notes = {
      lacks.empty()
          ? fmt::format("It is a state_dict of torchrec.models.dlrm.{}; examples/load_torchrec.py "
                        "builds that from the file's metadata.",
                        torchrec_class(config))
          : fmt::format("TorchRec's {} has no {}, so it cannot load this as it stands. "
                        "examples/load_torchrec.py replaces those parts, and loads it.",
                        torchrec_class(config), fmt::join(lacks, " and no "))};
  if (config.dense_features == 0) notes.emplace_back("Give it one dense feature that is always 0.");
  if (!config.labels.are_all_binary())
    notes.emplace_back(
        "It gives raw outputs. docs/guides/labels.md says how they become predictions.");
  for (size_t i = 0; const FeatureConfig& table : renamed_tables(model)) {
    const std::string& feature = model.tables()[i++].feature;
    if (feature == table.feature) continue;
    notes.push_back(
        fmt::format("The embedding table of {} is called {}, since PyTorch forbids the dot.",
                    quote(feature), quote("t_" + table.feature)));
  }
  return notes;
}

}  // namespace hotrow
