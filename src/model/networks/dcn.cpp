// DCNv2: cross layers, with the top MLP after them or beside them.

#include <fmt/format.h>

#include <cmath>

#include "model/networks/networks.h"

namespace hotrow {

Value dcn(Graph& graph, const ModelConfig& config, const Bottom& bottom) {
  const int64_t width = bottom.x0.width;
  const int64_t rank = config.dcn_rank > 0 ? config.dcn_rank : width;
  const Initializer xavier{Initializer::kNormal, std::sqrt(2.0 / (width + rank))};
  Value x = bottom.x0;
  for (int64_t k = 0; k < config.dcn_layers; ++k) {
    const auto name = [&](const char* kind) {
      return fmt::format("inter_arch.crossnet.{}.{}", kind, k);
    };
    if (config.dcn_rank > 0) {
      const Weight down = graph.declare(name("V_kernels"), {rank, width}, xavier);
      x = cross(graph, bottom.x0, x, down,
                {graph.declare(name("W_kernels"), {width, rank}, xavier),
                 graph.declare(name("bias"), {width}, {})});
    } else {
      x = cross(graph, bottom.x0, x, {},
                {graph.declare(name("kernels"), {width, width}, xavier),
                 graph.declare(name("bias"), {width, 1}, {}, TensorSpec::kVector)});
    }
  }
  return config.is_parallel() ? top(graph, config, bottom.x0, x) : top(graph, config, x);
}

}  // namespace hotrow
