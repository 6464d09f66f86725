#pragma once

#include <cstdint>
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
};

/// A column of the user's table that the model uses.
struct Column {
  std::string name;
  Role role = Role::kCategory;
  NumberTransform transform;  ///< Of numbers and times.
  Label label;                ///< Of a label.
  ColumnSpelling spelling;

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

  /// Features have their columns' names and order.
  Schema schema() const {
    Schema schema;
    for (const Column& column : used) {
      if (column.is_dense()) schema.dense.push_back(column.name);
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
