#pragma once

#include <optional>
#include <string>

namespace hotrow {

/// A column that has one value in all rows of a file, and that the file need not hold: what a
/// folder named `site=shop` says of the files below it.
struct Partition {
  std::string column;
  std::optional<std::string> value;  ///< Empty for a null.

  bool operator==(const Partition&) const = default;
};

}  // namespace hotrow
