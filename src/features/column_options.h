#pragma once

#include <string>
#include <vector>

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

  bool operator==(const ColumnOptions&) const = default;
};

}  // namespace hotrow
