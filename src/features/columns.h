#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/schema.h"
#include "data/table/spelling.h"
#include "features/number_transform.h"
#include "task/labels.h"

namespace hotrow {

enum class Role {
  kNumber,       ///< A dense feature, and a bag of its buckets.
  kNumberAndId,  ///< Whole numbers that may be either. The bag has the number itself too.
  kTime,         ///< Seconds since 1970, UTC: a dense feature, and a bag of calendar_ids().
  kCategory,     ///< A bag of one id.
  kList,         ///< A bag of any number of ids, pooled by their mean.
  kLabel,
  kVector,  ///< A fixed number of dense features, and a bag that says whether they are there.
};

/// Where a row gets a column's value.
enum class Source {
  kRow,
  kEvents,  ///< The user's earlier items.
  kItemData,
  kUserData,
};

/// A column of the user's table that the model uses.
struct Column {
  std::string name;
  Role role = Role::kCategory;
  NumberTransform transform;  ///< Of numbers and times.
  Label label;                ///< Of a label.
  ColumnSpelling spelling;
  Source source = Source::kRow;
  /// Of a history: the column that its ids are values of, and how many of the last ones it keeps.
  std::string history_of;
  int64_t history_length = 0;
  int64_t vector_size = 0;

  int64_t dense_inputs() const { return is_dense() ? 1 : vector_size; }
  bool is_dense() const {
    return role == Role::kNumber || role == Role::kNumberAndId || role == Role::kTime;
  }
  bool is_sparse() const { return role != Role::kLabel; }
  bool operator==(const Column&) const = default;
};

/// How a table's cells become a model's inputs. It is saved with the model.
struct Columns {
  std::vector<Column> used;
  std::string weight;  ///< The column of sample weights, if any.
  std::string group;   ///< The column for ranking metrics, if any. It may be a feature too.
  std::string time;    ///< The column that says which rows are the latest, if any. Likewise.
  std::vector<std::string> missing_values;  ///< Besides the usual words for one.
  bool has_default_missing_values = true;   ///< Whether the usual words count in categories.
  ColumnSpelling time_spelling;
  ValueRules rules = ValueRules::kSecond;
  /// The categories that make the rows an event log. They have no names without one, and may be
  /// features too.
  Column user, item;

  std::optional<int64_t> slot_of(const std::string& name) const {
    const auto found = std::ranges::find(used, name, &Column::name);
    return found == used.end() ? std::nullopt : std::optional(found - used.begin());
  }
  /// The feature or the label that has this one's name and role. Null if there is none.
  const Column* twin_of(const Column& column) const {
    const auto slot = slot_of(column.name);
    return slot && used[*slot].role == column.role ? &used[*slot] : nullptr;
  }
  bool has(Source source) const { return std::ranges::count(used, source, &Column::source) > 0; }
  /// Such a model has no label, and its first column is the item.
  bool predicts_next_item() const { return !used.empty() && used[0].history_of == used[0].name; }
  /// Whether a model of these keeps its users' events.
  bool keeps_events() const { return predicts_next_item() || has(Source::kEvents); }
  /// Whether a row to score needs its user, for Source::kUserData, or else its item.
  bool needs_key_of(Source table) const { return keeps_events() || has(table); }
  bool has_event_data() const {
    return keeps_events() || has(Source::kItemData) || has(Source::kUserData);
  }
  /// Features have their columns' names and order.
  Schema schema() const {
    Schema schema;
    for (const Column& column : used) {
      if (column.is_dense()) schema.dense.push_back(column.name);
      for (int64_t i = 0; i < column.vector_size; ++i)
        schema.dense.push_back(column.name + '[' + std::to_string(i) + ']');
      (column.is_sparse() ? schema.sparse : schema.labels).push_back(column.name);
    }
    return schema;
  }
  Labels labels() const {
    Labels labels;
    for (const Column& column : used) {
      if (column.role == Role::kLabel) labels.add(column.name, column.label);
    }
    return labels;
  }
  bool operator==(const Columns&) const = default;
};

}  // namespace hotrow
