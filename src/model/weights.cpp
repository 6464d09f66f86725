#include "model/weights.h"

namespace hotrow {

Weights::Weights(MemoryPool& pool, ModelConfig config, Graph graph, NumberType type,
                 const std::optional<Optimizer>& optimizer, Placement placement, bool averages)
    : config_(std::move(config)),
      graph_(std::move(graph)),
      placement_(std::move(placement)),
      dense_(graph_, type, optimizer, placement_) {
  int64_t summed_floats = 0;
  for (const TableGroup& group : graph_.groups()) {
    summed_floats +=
        groups_
            .emplace_back(pool, group, optimizer.value_or(Optimizer{}), placement_, groups_.size())
            .summed_floats();
  }
  dense_.allocate(pool, summed_floats, averages);
}

void Weights::initialize(Stream& stream, uint64_t seed) {
  seed_ = seed;
  for (GroupTables& group : groups_) group.initialize(stream, seed);
  dense_.initialize(stream, seed);
}

}  // namespace hotrow
