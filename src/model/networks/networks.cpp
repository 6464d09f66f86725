#include "model/networks/networks.h"

#include <fmt/format.h>

#include <array>

namespace hotrow {

Graph describe_network(const ModelConfig& config) {
  check_model_config(config);
  const EmbeddingConfig& embedding = config.embedding;
  Graph graph({embedding.dim, embedding.row_type, embedding.multi_hot_distribution,
               embedding.exact_multi_hot});
  const Value dense = mlp(graph, "dense_arch.model", graph.dense_features(config.dense_features),
                          config.dense_layers);
  const Value vectors = look_up_features(graph, embedding, embedding.dim);
  // In the order of InteractionType.
  constexpr std::array kNetworks = {dlrm, dcn, projection, deepfm};
  const auto network = kNetworks.at(static_cast<size_t>(config.interaction));
  graph.set_output(network(graph, config, {dense, join(graph, {dense, vectors})}));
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

Value hidden_layers(Graph& graph, const ModelConfig& config, Value x) {
  const bool is_by_batch = config.normalization == Normalization::kBatch;
  for (int64_t k = 0; k + 1 < std::ssize(config.over_layers); ++k) {
    const std::string name = fmt::format("over_arch.model.0._mlp.{}", k);
    const int64_t width = config.over_layers[k];
    const Affine affine = Affine::declare(graph, name + "._linear", x.width, width, !is_by_batch);
    if (config.normalization == Normalization::kNone) {
      x = linear(graph, x, affine, {true, k});
    } else {
      x = linear(graph, x, affine);
      x = normalize(graph, x, Norm::declare(graph, name + "._norm", width, is_by_batch), k);
    }
  }
  return x;
}

Value head(Graph& graph, const ModelConfig& config, Value x) {
  return linear(graph, x, Affine::declare(graph, "over_arch.model.1", x.width, config.labels));
}

}  // namespace hotrow
