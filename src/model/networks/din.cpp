// DIN: a row's item attends to the items of a history, whose vectors come from the same table.

#include "model/networks/networks.h"

namespace hotrow {

std::vector<Value> attend_to_histories(Graph& graph, const EmbeddingConfig& embedding,
                                       int64_t feature) {
  constexpr int64_t kHiddenWidth = 32;
  // Embeddings are so small that without this their products would hardly move the attention.
  constexpr float kGain = 10;
  const std::vector<int64_t> histories = features_where(
      embedding, [&](int64_t other) { return embedding.features[other].history_of == feature; });
  std::vector<StackPart> parts = {{StackPart::kSamples, feature}};
  for (const int64_t history : histories)
    parts.push_back({StackPart::kSteps, history, embedding.features[history].history_length});
  const Value items = look_up_features(graph, embedding, {feature}, embedding.dim, "",
                                       graph.add_stack(embedding.dim, parts));

  std::vector vectors = {part_of_stack(graph, items, 0)};
  const Value query = scale(graph, vectors.front(), kGain);
  for (int part = 1; const int64_t history : histories) {
    const std::string name = "history_arch." + embedding.features[history].feature;
    const Value steps = part_of_stack(graph, items, part++);
    const Value keys = scale(graph, steps, kGain);
    const Value queries = spread(graph, query, keys.rows);
    // The paper's fourth input, the difference, adds nothing that a linear layer cannot make.
    const Value pairs = join(graph, {queries, keys, multiply(graph, queries, keys)});
    const Value hidden = mlp(graph, name, pairs, {kHiddenWidth});
    const auto project = [&](const char* to, int64_t width) {
      return linear(graph, hidden, Affine::declare(graph, name + to, kHiddenWidth, width, false));
    };
    const Value scores = project(".score", 1);
    vectors.push_back(
        pool_steps(graph, scores, add(graph, project(".value", embedding.dim), steps)));
  }
  return vectors;
}

}  // namespace hotrow
