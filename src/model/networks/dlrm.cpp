// TorchRec's DLRM and DLRM_Projection. Both pass the dense vector on beside their interaction.

#include "model/networks/networks.h"

namespace hotrow {

Value dlrm(Graph& graph, const ModelConfig& config, const Bottom& bottom) {
  const Value dots = pair_dots(graph, bottom.x0, config.vectors());
  return top(graph, config, join(graph, {bottom.dense, dots}));
}

Value projection(Graph& graph, const ModelConfig& config, const Bottom& bottom) {
  const Value p =
      mlp(graph, "inter_arch.interaction_branch1.model", bottom.x0, config.branch1_layers);
  const Value q =
      mlp(graph, "inter_arch.interaction_branch2.model", bottom.x0, config.branch2_layers);
  const Value projected = multiply_samples(graph, p, q, config.embedding.dim);
  return top(graph, config, join(graph, {bottom.dense, projected}));
}

}  // namespace hotrow
