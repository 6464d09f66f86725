#include "model/networks/networks.h"

#include <fmt/format.h>

#include <array>

namespace hotrow {

namespace {

Value one_member(Graph& graph, const ModelConfig& config, Value given) {
  const Value dense = mlp(graph, "dense_arch.model", given, config.dense_layers);
  const EmbeddingConfig& embedding = config.embedding;
  const auto has_histories = [&](int64_t feature) {
    return std::ranges::count(embedding.features, feature, &FeatureConfig::history_of) > 0;
  };
  const auto is_plain = [&](int64_t feature) {
    return !embedding.features[feature].history_of && !has_histories(feature);
  };
  std::vector vectors = {
      dense,
      look_up_features(graph, embedding, features_where(embedding, is_plain), embedding.dim)};
  for (const int64_t feature : features_where(embedding, has_histories))
    std::ranges::copy(attend_to_histories(graph, embedding, feature), std::back_inserter(vectors));
  // In the order of InteractionType.
  constexpr std::array kNetworks = {dlrm, dcn, projection, deepfm};
  const auto network = kNetworks.at(static_cast<size_t>(config.interaction));
  const Value logits = network(graph, config, {dense, join(graph, vectors)});
  return config.multi_task == MultiTask::kEsmm && config.has_towers() ? joint_logit(graph, logits)
                                                                      : logits;
}

}  // namespace

Graph describe_network(const ModelConfig& config) {
  check_model_config(config);
  const EmbeddingConfig& embedding = config.embedding;
  Graph graph({embedding.dim, embedding.row_type, embedding.multi_hot_distribution,
               embedding.exact_multi_hot});
  if (config.predicts_next_item()) {
    next_item_network(graph, config);
    return graph;
  }
  const Value given = graph.dense_features(config.dense_features);
  Value logits = one_member(graph, config, given);
  for (int64_t member = 1; member < config.members; ++member) {
    graph.start_member(member);
    logits = add(graph, logits, one_member(graph, config, given));
  }
  graph.set_output(
      config.members == 1 ? logits : scale(graph, logits, 1 / static_cast<float>(config.members)));
  return graph;
}

std::vector<int64_t> features_where(const EmbeddingConfig& embedding,
                                    absl::FunctionRef<bool(int64_t)> is_wanted) {
  std::vector<int64_t> features;
  for (int64_t feature = 0; feature < std::ssize(embedding.features); ++feature) {
    if (is_wanted(feature)) features.push_back(feature);
  }
  return features;
}

Value look_up_features(Graph& graph, const EmbeddingConfig& embedding,
                       const std::vector<int64_t>& features, int64_t dim, const std::string& part,
                       std::optional<size_t> stack) {
  std::vector<Lookup> lookups;
  size_t group = 0;
  for (const int64_t number : features) {
    const FeatureConfig& feature = embedding.features[number];
    const Graph::TableId table = graph.add_table(
        dim,
        {.name = part.empty() ? feature.feature : fmt::format("{} ({})", feature.feature, part),
         .rows = feature.rows,
         .bound = feature.bound(),
         .tensor_name = feature.tensor_name(part)},
        stack);
    group = table.group;
    lookups.push_back({number, table.table, feature.pooling, feature.multi_hot_size});
  }
  return graph.look_up(group, lookups);
}

Value mlp(Graph& graph, const std::string& name, Value x, const LayerSizes& sizes) {
  for (int k = 0; const int64_t width : sizes) {
    const std::string layer = fmt::format("{}._mlp.{}._linear", name, k++);
    x = linear(graph, x, Affine::declare(graph, layer, x.width, width), {.relu = true});
  }
  return x;
}

}  // namespace hotrow
