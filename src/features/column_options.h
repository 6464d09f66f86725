#pragma once

#include <optional>
#include <string>
#include <vector>

#include "task/inference.h"

namespace hotrow {

/// For text that is ambiguous. Each entry is VALUE, or COLUMN=VALUE for one column.
struct SpellingOptions {
  std::vector<std::string> time_formats, list_separators;

  bool operator==(const SpellingOptions&) const = default;
};

/// What the user says of a table's columns. Roles that are not given are inferred.
struct ColumnOptions {
  std::vector<std::string> labels, dense, sparse, ignored;
  std::string weight, time, group;
  std::vector<std::string> positive_labels;
  std::vector<std::string> missing_values;
  bool has_default_missing_values = true;
  std::vector<std::string> features;  ///< Empty for all that are not ignored.
  SpellingOptions spellings;
  /// Each of these has one entry for all labels, one for each, or none.
  std::vector<TaskKind> tasks;
  std::vector<double> label_weights;
  LabelHint label_hint = LabelHint::kNone;
  bool has_conversion = false;  ///< Whether the second label can only follow the first.
  std::string user, item;
  std::optional<int64_t> history;
  std::vector<std::string> histories_of;  ///< LIST=COLUMN.
  bool predicts_next_item = false;
  /// Only for a side table, which has no label: the column that it is joined on.
  std::string key;

  bool is_for_features =
      false;  ///< Whether only they are to get roles, as when an update adds some.

  bool has_labels() const { return !predicts_next_item && key.empty() && !is_for_features; }
  bool operator==(const ColumnOptions&) const = default;
  bool is_given() const { return *this != ColumnOptions{.label_hint = label_hint}; }
};

}  // namespace hotrow
