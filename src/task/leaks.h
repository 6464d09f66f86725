#pragma once

#include "data/row_sample.h"

namespace hotrow {

/// The share of rows whose class this feature alone tells, if that is nearly all. `classes` has one
/// for each row of the sample, from 0 on, or -1 for a row without the label. `dense` is a
/// number's place among the dense features.
std::optional<double> share_given_away(const RowSample& sample, int64_t feature,
                                       std::optional<int64_t> dense,
                                       const std::vector<int>& classes);

}  // namespace hotrow
