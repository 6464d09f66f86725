// DeepFM: an MLP and a factorisation machine on the same vectors, and a weight for each id.

#include "model/networks/networks.h"

namespace hotrow {

Value deepfm(Graph& graph, const ModelConfig& config, const Bottom& bottom) {
  // With one vector there are no pairs, and no ids.
  if (config.vectors() == 1) return top(graph, config, bottom.x0);
  const int64_t outputs = config.labels.outputs();
  const Value pairs = sum_vectors(graph, pair_dots(graph, bottom.x0, config.vectors()), 1, outputs);
  const Value deep = top(graph, config, bottom.x0);
  const auto has_ids_of_its_own = [&](int64_t feature) {
    return !config.embedding.features[feature].history_of;
  };
  const Value weights =
      look_up_features(graph, config.embedding,
                       features_where(config.embedding, has_ids_of_its_own), outputs, "wide");
  const Value wide = sum_vectors(graph, weights, outputs);
  return add(graph, deep, add(graph, pairs, wide));
}

}  // namespace hotrow
