#pragma once

#include <string>
#include <vector>

namespace hotrow {

/// The named columns of a data set.
struct Schema {
  std::vector<std::string> dense;   ///< One number per row each.
  std::vector<std::string> sparse;  ///< One bag of ids per row each.
  std::vector<std::string> labels;

  bool operator==(const Schema&) const = default;
};

}  // namespace hotrow
