#include "model/graph.h"

#include <algorithm>

namespace hotrow {

Value Graph::add_value(ValueInfo info) {
  values_.push_back(std::move(info));
  return {static_cast<int>(values_.size()) - 1, values_.back().width};
}

std::string Graph::name_in_member(const std::string& name, int64_t member) {
  if (member == 0) return name;
  constexpr std::string_view kTables = "sparse_arch.";
  return std::string(name).insert(name.starts_with(kTables) ? kTables.size() : 0,
                                  "member_" + std::to_string(member) + '.');
}

Value Graph::dense_features(int64_t count) {
  const Value value = add_value({ValueInfo::kGiven, std::max<int64_t>(count, 1)});
  given_.push_back({value});
  return value;
}

Graph::TableId Graph::add_table(int64_t dim, Table table) {
  table.tensor_name = name_in_member(table.tensor_name, member_);
  if (member_ > 0) table.name += " (member " + std::to_string(member_) + ')';
  table.number = 0;
  for (const TableGroup& group : groups_) table.number += std::ssize(group.tables);
  const size_t group = std::ranges::find(groups_, dim, &TableGroup::dim) - groups_.begin();
  if (group == groups_.size()) {
    const TableGroup& first = groups_.front();
    groups_.push_back({dim, first.row_type, first.multi_hot_distribution, first.exact_multi_hot});
  }
  groups_[group].tables.push_back(std::move(table));
  return {group, std::ssize(groups_[group].tables) - 1};
}

Value Graph::look_up(size_t group, const std::vector<Lookup>& lookups) {
  std::vector<Lookup>& all = groups_[group].lookups;
  const Value vectors = add_value({.kind = ValueInfo::kLookedUp,
                                   .width = std::ssize(lookups) * groups_[group].dim,
                                   .group = group,
                                   .first_lookup = std::ssize(all)});
  all.insert(all.end(), lookups.begin(), lookups.end());
  return vectors;
}

Value Graph::look_up_sequence(int64_t feature, TableId table, int64_t length) {
  std::vector<Lookup> lookups(length, {feature, table.table});
  for (int64_t place = 0; Lookup & lookup : lookups) lookup.position = {place++, length};
  return look_up(table.group, lookups);
}

Value Graph::id_weights(int64_t feature, int64_t length) {
  const Value value = add_value({ValueInfo::kGiven, length});
  given_.push_back({value, feature});
  return value;
}

Weight Graph::declare(const std::string& name, std::vector<int64_t> shape, Initializer initializer,
                      std::optional<TensorSpec::Role> role) {
  if (!role) role = shape.size() == 2 ? TensorSpec::kMatrix : TensorSpec::kVector;
  tensors_.push_back(
      {name_in_member(name, member_), std::move(shape), std::move(initializer), *role});
  return {static_cast<int>(tensors_.size()) - 1};
}

int Graph::add_constant(Constant constant) {
  constants_.push_back(std::move(constant));
  return static_cast<int>(constants_.size()) - 1;
}

Value Graph::add_scratch(int64_t width, int64_t parts, ValueInfo::Kind kind) {
  return add_value({kind, width, parts});
}

int Graph::add_buffer(int64_t bytes) {
  buffers_.push_back(bytes);
  return static_cast<int>(buffers_.size()) - 1;
}

Value Graph::add(std::unique_ptr<Primitive> primitive, std::vector<Value> inputs,
                 const std::vector<Weight>& weights, int64_t output_width) {
  const auto number = static_cast<int>(primitives_.size());
  for (const Value& input : inputs) values_[input.id].readers.push_back(number);
  for (const Weight weight : weights) {
    if (weight) ++tensors_[weight.id].uses;
  }
  primitive->inputs = std::move(inputs);
  primitive->output = add_value({.width = output_width, .producer = number});
  return primitives_.emplace_back(std::move(primitive))->output;
}

}  // namespace hotrow
