#include "model/lineage.h"

#include <algorithm>
#include "base/random.h"

namespace hotrow {

void Primitive::trace(Lineage& lineage) const {
  const auto like = std::ranges::find(inputs, output.width, &Value::width);
  lineage.of(output) =
      like == inputs.end() ? Lineage::keys_of("", output.width) : lineage.of(*like);
}

Lineage::Lineage(const Graph& graph, const std::vector<std::string>& dense_inputs,
                 Renaming renaming)
    : graph_(graph), renaming_(std::move(renaming)) {
  for (const Graph::ValueInfo& value : graph.values()) {
    Keys& keys = values_.emplace_back();
    if (value.kind == Graph::ValueInfo::kGiven && std::ssize(dense_inputs) == value.width) {
      for (const std::string& name : dense_inputs) keys.push_back(keys_of(name, 1).front());
    } else if (value.kind == Graph::ValueInfo::kLookedUp) {
      const TableGroup& group = graph.groups()[value.group];
      for (int64_t lookup = value.first_lookup; std::ssize(keys) < value.width; ++lookup)
        std::ranges::copy(keys_of(group.table_of(lookup).tensor_name, group.dim),
                          std::back_inserter(keys));
    } else {
      keys = keys_of("", value.width);
    }
  }
  for (const auto& primitive : graph.primitives()) primitive->trace(*this);
}

Lineage::Keys Lineage::keys_of(std::string_view name, int64_t count) {
  const RandomKey key{std::hash<std::string_view>()(name)};
  Keys keys(count);
  for (int64_t i = 0; i < count; ++i) keys[i] = key.at(i).value;
  return keys;
}

Lineage::Keys Lineage::of(Weight weight, int axis) const {
  if (const auto tie = ties_.find({weight.id, axis}); tie != ties_.end())
    return values_[tie->second];
  const TensorSpec& tensor = graph_[weight];
  if (axis == 0) return keys_of(renaming_(tensor.name), tensor.shape[0]);
  return keys_of("", tensor.shape.size() > 1 ? tensor.shape[1] : 1);
}

}  // namespace hotrow
