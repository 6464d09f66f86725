#pragma once

#include <string>
#include <vector>

namespace hotrow {

/// What the user says of a table's columns. Roles that are not given are inferred.
struct ColumnOptions {
  std::vector<std::string> labels, dense, sparse, ignored;
  std::string weight, time, group;
  std::vector<std::string> positive_labels;
  std::vector<std::string> missing_values;

  bool operator==(const ColumnOptions&) const = default;
};

}  // namespace hotrow
