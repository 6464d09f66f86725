#include "model/networks/networks.h"

#include <fmt/format.h>

#include <array>

namespace hotrow {

namespace {

Value one_member(Graph& graph, const ModelConfig& config, Value given) {
  const Value dense = mlp(graph, "dense_arch.model", given, config.dense_layers);
  const Value vectors = look_up_features(graph, config.embedding, config.embedding.dim);
  // In the order of InteractionType.
  constexpr std::array kNetworks = {dlrm, dcn, projection, deepfm};
  const auto network = kNetworks.at(static_cast<size_t>(config.interaction));
  const Value logits = network(graph, config, {dense, join(graph, {dense, vectors})});
  return config.multi_task == MultiTask::kEsmm && config.has_towers() ? joint_logit(graph, logits)
                                                                      : logits;
}

}  // namespace

Graph describe_network(const ModelConfig& config) {
  check_model_config(config);
  const EmbeddingConfig& embedding = config.embedding;
  Graph graph({embedding.dim, embedding.row_type, embedding.multi_hot_distribution,
               embedding.exact_multi_hot});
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

Value look_up_features(Graph& graph, const EmbeddingConfig& embedding, int64_t dim,
                       const std::string& part) {
  std::vector<Lookup> lookups;
  size_t group = 0;
  for (const FeatureConfig& feature : embedding.features) {
    const Graph::TableId table = graph.add_table(
        dim,
        {.name = part.empty() ? feature.feature : fmt::format("{} ({})", feature.feature, part),
         .rows = feature.rows,
         .bound = feature.bound(),
         .tensor_name = feature.tensor_name(part)});
    group = table.group;
    lookups.push_back({std::ssize(lookups), table.table, feature.pooling, feature.multi_hot_size});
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
