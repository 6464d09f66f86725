#pragma once

#include <deque>

#include "embedding/group_tables.h"
#include "model/config.h"
#include "model/parameters.h"

namespace hotrow {

/// A network's dense weights and tables on one rank's device. While nothing trains or loads them,
/// any number of Networks may read them at once.
class Weights {
 public:
  /// Without an optimiser they can only be scored with, and have no room for gradients.
  Weights(MemoryPool& pool, ModelConfig config, Graph graph, NumberType type,
          const std::optional<Optimizer>& optimizer, Placement placement, bool averages = false);
  Weights(const Weights&) = delete;
  virtual ~Weights() = default;

  virtual void initialize(Stream& stream, uint64_t seed);

  const ModelConfig& config() const { return config_; }
  const Graph& graph() const { return graph_; }
  NumberType type() const { return dense_.type(); }
  uint64_t seed() const { return seed_; }
  const Placement& placement() const { return placement_; }
  DenseParameters& dense() { return dense_; }
  const DenseParameters& dense() const { return dense_; }
  /// One for each of the graph's groups.
  std::deque<GroupTables>& groups() { return groups_; }
  const std::deque<GroupTables>& groups() const { return groups_; }

 private:
  ModelConfig config_;
  Graph graph_;
  Placement placement_;
  uint64_t seed_ = 0;
  std::deque<GroupTables> groups_;
  DenseParameters dense_;
};

}  // namespace hotrow
