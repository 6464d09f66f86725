#include "model/graph.h"

#include <algorithm>

namespace hotrow {

Value Graph::add_value(ValueInfo info) {
  values_.push_back(std::move(info));
  return {static_cast<int>(values_.size()) - 1, values_.back().width, values_.back().rows};
}

std::string Graph::name_in_member(const std::string& name, int64_t member) {
  if (member == 0) return name;
  constexpr std::string_view kTables = "sparse_arch.";
  return std::string(name).insert(name.starts_with(kTables) ? kTables.size() : 0,
                                  "member_" + std::to_string(member) + '.');
}

Value Graph::dense_features(int64_t count, int64_t first, Rows rows) {
  const Value value =
      add_value({.kind = ValueInfo::kGiven, .width = std::max<int64_t>(count, 1), .rows = rows});
  given_.push_back({value, first});
  return value;
}

size_t Graph::add_group(int64_t dim) {
  const TableGroup& first = groups_.front();
  groups_.push_back({dim, first.row_type, first.multi_hot_distribution, first.exact_multi_hot});
  return groups_.size() - 1;
}

size_t Graph::add_stack(int64_t dim, std::vector<StackPart> parts) {
  // Every group needs a value, so one that nothing uses yet must become this one.
  const size_t group = values_.empty() && groups_.front().stack.empty() ? 0 : add_group(dim);
  groups_[group].stack = std::move(parts);
  return group;
}

Graph::TableId Graph::add_table(int64_t dim, Table table, std::optional<size_t> stack) {
  table.tensor_name = name_in_member(table.tensor_name, member_);
  if (member_ > 0) table.name += " (member " + std::to_string(member_) + ')';
  table.number = 0;
  for (const TableGroup& group : groups_) table.number += std::ssize(group.tables);
  const auto suits = [&](const TableGroup& any) { return any.dim == dim && any.stack.empty(); };
  const size_t group = stack.value_or(std::ranges::find_if(groups_, suits) - groups_.begin());
  if (group == groups_.size()) add_group(dim);
  groups_[group].tables.push_back(std::move(table));
  return {group, std::ssize(groups_[group].tables) - 1};
}

Value Graph::look_up(size_t group, const std::vector<Lookup>& lookups) {
  std::vector<Lookup>& all = groups_[group].lookups;
  const Value vectors =
      add_value({.kind = ValueInfo::kLookedUp,
                 .width = std::ssize(lookups) * groups_[group].dim,
                 .group = group,
                 .first_lookup = std::ssize(all),
                 .rows = {groups_[group].stack.empty() ? -1 : static_cast<int>(group)}});
  all.insert(all.end(), lookups.begin(), lookups.end());
  return vectors;
}

Graph::TableId Graph::table_named(const std::string& tensor_name) const {
  for (size_t group = 0;; ++group) {
    const std::vector<Table>& tables = groups_.at(group).tables;
    const auto found = std::ranges::find(tables, tensor_name, &Table::tensor_name);
    if (found != tables.end()) return {group, found - tables.begin()};
  }
}

bool Graph::has_stacks() const {
  return std::ranges::any_of(groups_, [](const TableGroup& group) { return !group.stack.empty(); });
}

int64_t Graph::most_rows(Rows rows, const BatchCapacity& capacity) const {
  if (rows.are_samples()) return capacity.samples;
  return rows.part < 0 ? groups_[rows.group].capacity_for(capacity).samples
                       : part_of(rows).most_rows(capacity);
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

Value Graph::add_scratch(int64_t width, int64_t parts, ValueInfo::Kind kind, Rows rows) {
  return add_value({.kind = kind, .width = width, .parts = parts, .rows = rows});
}

int Graph::add_buffer(int64_t bytes) {
  buffers_.push_back(bytes);
  return static_cast<int>(buffers_.size()) - 1;
}

Value Graph::add(std::unique_ptr<Primitive> primitive, std::vector<Value> inputs,
                 const std::vector<Weight>& weights, int64_t output_width,
                 std::optional<Rows> rows) {
  if (!rows) rows = inputs.front().rows;
  const auto number = static_cast<int>(primitives_.size());
  for (const Value& input : inputs) values_[input.id].readers.push_back(number);
  for (const Weight weight : weights) {
    if (weight) ++tensors_[weight.id].uses;
  }
  primitive->inputs = std::move(inputs);
  primitive->output = add_value({.width = output_width, .producer = number, .rows = *rows});
  return primitives_.emplace_back(std::move(primitive))->output;
}

}  // namespace hotrow
