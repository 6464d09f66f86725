#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace hotrow {

/// What a feature's column was like in rows that a model did not train on. It is saved with the
/// model, so that later data can be compared with it.
struct UsualValues {
  int64_t rows = 0;
  double missing = 0;       ///< A share of the rows.
  double unknown = 0;       ///< The share of its ids that have no table row of their own.
  double out_of_range = 0;  ///< The share of its numbers that lie far beyond the training's.
  /// The mean and the standard deviation of log2 |x|, over its numbers other than 0.
  double log_mean = 0, log_spread = 0;
};

/// By the feature's name. It is empty for a model that was saved without them.
using UsualColumns = std::map<std::string, UsualValues>;

}  // namespace hotrow
