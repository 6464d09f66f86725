#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "base/random.h"
#include "data/criteo/criteo.h"
#include "data/criteo/quick_normal.h"

namespace hotrow {

/// One made-up showing of an advert.
struct Impression {
  std::array<std::optional<int32_t>, kCriteoDense> counts;
  std::array<std::optional<uint32_t>, kCriteoSparse> ids;
  float logit = 0;
  bool clicked = false;
};

/// A population of impressions, and the hidden model that decides which are clicked.
///
/// Counts are log-normal. An id's rank is log-uniform over its Criteo 1TB table, so its frequency
/// falls as 1 / rank, and the id is a 32-bit hash of the rank. The logit sums a term for each
/// count, each id and a few pairs of ids; what is missing adds nothing. Terms are hashes too, so
/// nothing is stored.
class ClickWorld {
 public:
  explicit ClickWorld(uint64_t world);

  /// A function of the world, the seed and the row alone.
  Impression draw(uint64_t seed, int64_t row) const;

 private:
  float draw_counts(RandomKey key, Impression& impression) const;
  float draw_ids(RandomKey key, Impression& impression) const;

  RandomKey row_keys_;
  std::array<float, kCriteoDense> count_weights_;
  std::array<RandomKey, kCriteoSparse> id_keys_;
  std::array<double, kCriteoSparse> log_rank_limits_;
  QuickNormal normal_;
};

}  // namespace hotrow
