#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "data/batch.h"
#include "data/schema.h"

namespace hotrow {

constexpr int64_t kCriteoDense = 13;
constexpr int64_t kCriteoSparse = 26;

/// The table sizes that MLPerf uses for the Criteo 1TB log.
constexpr std::array<int64_t, kCriteoSparse> kCriteo1TbTableRows = {
    40'000'000, 39060,      17295,      7424,       20265,   3,     7122, 1543, 63,
    40'000'000, 3'067'956,  405'282,    10,         2209,    11938, 155,  4,    976,
    14,         40'000'000, 40'000'000, 40'000'000, 590'152, 12973, 108,  36};

/// int_0 to int_12, cat_0 to cat_25, and label.
const Schema& criteo_schema();

/// ln(x + 3) as in MLPerf, but 0 from x = -2 down, where that would end in -inf or NaN.
/// An empty cell is x = 0.
inline float criteo_dense_transform(double x, double offset = 3) {
  return static_cast<float>(std::log(std::max(x + offset, 1.0)));
}

/// Sizes `batch` so that a row's id is ids[feature * rows + row].
void shape_criteo_batch(int64_t rows, Batch& batch);

}  // namespace hotrow
