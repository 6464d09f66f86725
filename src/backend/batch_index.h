#pragma once

#include <cstdint>

#include "backend/row_share.h"
#include "base/portable.h"
#include "base/random.h"

namespace hotrow {

enum class Pooling : int32_t { kSum, kMean };
enum class MultiHotDistribution : int32_t { kUniform, kPareto };

/// What kernels know of a lookup and its table. A held row's key, first_key + its local number, is
/// unique over the tables of an index. Lookups in one table have the same first_key.
struct TableLayout {
  uint32_t first_key = 0;
  uint32_t rows = 0;
  uint32_t expansion = 1;  ///< Ids that each input id becomes, itself included.
  Pooling pooling = Pooling::kSum;
  const uint32_t* stored_bags = nullptr;  ///< [rows, expansion - 1], or null to hash.
  uint32_t feature = 0;                   ///< Its number in the model, which seeds its hashed bags.
  RowShare share;
  RandomKey
      rounding;  ///< For 16-bit rows. It is on the device so that recorded steps follow a seed.
  bool shares_with_a_mean = false;  ///< Another lookup in its table takes means.
};

/// The reference's heavy-tailed row for a Pareto(0.25) draw. It casts to int32, so the half percent
/// of draws past 2^31 all become -2^31 before the modulo.
HOTROW_PORTABLE uint32_t pareto_row(double draw, uint32_t rows) {
  if (draw < 0x1p31) return static_cast<uint32_t>(draw) % rows;
  return (rows - 0x80000000U % rows) % rows;
}

/// Member `k` of the multi-hot bag of `row`. Member 0 is the row itself.
HOTROW_PORTABLE uint32_t bag_member(const TableLayout& table, MultiHotDistribution distribution,
                                    uint32_t row, uint32_t k) {
  if (k == 0) return row;
  if (table.stored_bags != nullptr) {
    return table.stored_bags[int64_t{row} * (table.expansion - 1) + k - 1];
  }
  const RandomKey key = RandomKey{0}.at(kMultiHot).at(table.feature).at(row).at(k);
  if (distribution == MultiHotDistribution::kUniform) return key.below(table.rows);
  const double square = key.unit() * key.unit();
  return pareto_row(1 / (square * square) - 1, table.rows);
}

/// One batch's ids on the device, in two orders: by bag for pooling, and by row for the update.
struct BatchIndex {
  int64_t samples = 0;
  int64_t features = 0;
  int64_t capacity = 0;      ///< The most ids that a batch can have.
  int32_t feature_bits = 0;  ///< See bag_code().
  const TableLayout* tables = nullptr;

  /// With b = feature * samples + sample, a bag is keys[offsets[b], offsets[b + 1]).
  uint32_t* offsets = nullptr;
  uint32_t* keys = nullptr;
  /// The same before the expansion.
  const uint32_t* input_offsets = nullptr;

  /// distinct[0, *distinct_count) are the batch's keys, ascending. Row u is in the bags
  /// sorted_bags[starts[u], starts[u + 1]), in sample order, once for each time it occurs.
  uint32_t* distinct_count = nullptr;
  uint32_t* distinct = nullptr;
  uint32_t* starts = nullptr;
  uint32_t* sorted_bags = nullptr;
  uint32_t* sorted_keys = nullptr;  ///< The key of each of sorted_bags. Only a GPU fills it.

  struct Bag {
    int64_t feature;
    int64_t sample;
  };
  /// Which bag b is. A GPU divides 32 bits several times faster than 64.
  HOTROW_PORTABLE Bag split(int64_t b) const {
    const int64_t feature = static_cast<uint32_t>(b) / static_cast<uint32_t>(samples);
    return {feature, b - feature * samples};
  }

  /// A bag's name in sorted_bags, which can be taken apart without a division.
  HOTROW_PORTABLE uint32_t bag_code(int64_t feature, int64_t sample) const {
    return static_cast<uint32_t>(sample << feature_bits | feature);
  }
  HOTROW_PORTABLE int64_t feature_of(uint32_t code) const {
    return code & ((1U << feature_bits) - 1);
  }
  HOTROW_PORTABLE int64_t sample_of(uint32_t code) const { return code >> feature_bits; }

  /// What each of a bag's rows counts for in the pooled value.
  HOTROW_PORTABLE float bag_weight(int64_t feature, int64_t sample) const {
    if (tables[feature].pooling == Pooling::kSum) return 1;
    const int64_t bag = feature * samples + sample;
    const uint32_t length =
        (input_offsets[bag + 1] - input_offsets[bag]) * tables[feature].expansion;
    return length == 0 ? 0 : 1 / static_cast<float>(length);
  }
};

}  // namespace hotrow
