#pragma once

#include <functional>
#include <map>
#include "model/graph.h"

namespace hotrow {

/// What each row and column of a graph's tensors stands for. Two networks that differ in their
/// features or labels give the same key to the same thing, so one can take the other's weights.
class Lineage {
 public:
  using Keys = std::vector<uint64_t>;
  /// From a tensor's name to one that does not depend on the places of the labels.
  using Renaming = std::function<std::string(const std::string&)>;

  /// `dense_inputs` names the dense features of a ranker.
  Lineage(const Graph& graph, const std::vector<std::string>& dense_inputs, Renaming renaming);

  /// Those of `count` things that belong to `name`.
  static Keys keys_of(std::string_view name, int64_t count);

  /// Of a tensor's rows (axis 0) or columns (axis 1). A vector has one column.
  Keys of(Weight weight, int axis) const;

  // For Primitive::trace().
  Keys& of(Value value) { return values_[value.id]; }
  void tie(Weight weight, int axis, Value value) { ties_[{weight.id, axis}] = value.id; }

 private:
  const Graph& graph_;
  Renaming renaming_;
  std::vector<Keys> values_;
  std::map<std::pair<int, int>, int> ties_;
};

}  // namespace hotrow
