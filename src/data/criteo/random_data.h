#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "data/dataset.h"

namespace hotrow {

/// Rows with nothing to learn, for timing: Criteo's schema, standard normal dense values, one id
/// per feature that is uniform in [0, table_rows[feature]), and fair labels. Each row is a function
/// of the seed and its number, so nothing is stored. `table_rows` has 26 entries.
std::unique_ptr<Dataset> make_random_data(const std::vector<int64_t>& table_rows, int64_t rows,
                                          uint64_t seed);

}  // namespace hotrow
