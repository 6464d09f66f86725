#include "data/criteo/click_world.h"

#include <cmath>
#include <numbers>
#include <utility>

namespace hotrow {
namespace {

// These give about Criteo's click rate of a quarter, and a best AUC near 0.8.
constexpr float kBaseLogit = -1.45F;
constexpr float kCountScale = 0.18F;
constexpr float kLargeTableScale = 0.33F;
constexpr float kSmallTableScale = 0.13F;
constexpr float kPairScale = 0.26F;
constexpr int64_t kLargeTableRows = 100'000;

/// Features whose ids matter together. Each pair has a small table, so that it recurs.
constexpr std::array<std::pair<int, int>, 6> kInteractingFeatures = {
    {{0, 16}, {2, 12}, {5, 20}, {7, 18}, {8, 25}, {15, 24}}};

/// Whether the top byte of the key is below `in_256`.
bool is_left_out(RandomKey key, uint64_t in_256) {
  return key.value >> 56 < in_256;
}

/// Uniform, with mean 0 and variance 1.
float unit_effect(RandomKey key, uint32_t which) {
  return key.symmetric(which) * std::numbers::sqrt3_v<float>;
}

}  // namespace

ClickWorld::ClickWorld(uint64_t world) {
  const RandomKey key = RandomKey{world}.at(kClickLog);
  row_keys_ = key.at(0);
  for (int64_t i = 0; i < kCriteoDense; ++i) {
    count_weights_[i] = kCountScale * unit_effect(key.at(1), i);
  }
  for (int64_t i = 0; i < kCriteoSparse; ++i) {
    id_keys_[i] = key.at(2).at(i);
    log_rank_limits_[i] = std::log(kCriteo1TbTableRows[i] + 1.0);
  }
}

Impression ClickWorld::draw(uint64_t seed, int64_t row) const {
  const RandomKey key = row_keys_.at(seed).at(row);
  Impression impression;
  const float count_terms = draw_counts(key.at(0), impression);
  impression.logit = kBaseLogit + count_terms + draw_ids(key.at(1), impression);
  impression.clicked = key.at(2).unit() * (1 + std::exp(-impression.logit)) < 1;
  return impression;
}

float ClickWorld::draw_counts(RandomKey key, Impression& impression) const {
  float logit = 0;
  for (int64_t i = 0; i < kCriteoDense; ++i) {
    const RandomKey cell = key.at(i);
    if (is_left_out(cell, 26)) continue;
    const float level = normal_(cell);
    const int32_t lowest = i == 1 ? -3 : 0;  // Like Criteo's, this column goes below zero.
    impression.counts[i] = lowest + static_cast<int32_t>(std::exp(2 + 1.5F * level));
    logit += count_weights_[i] * level;
  }
  return logit;
}

float ClickWorld::draw_ids(RandomKey key, Impression& impression) const {
  float logit = 0;
  std::array<float, kCriteoSparse> pair_factors{};
  for (int64_t i = 0; i < kCriteoSparse; ++i) {
    const RandomKey cell = key.at(i);
    if (is_left_out(cell, 8)) continue;
    const double unit = static_cast<uint32_t>(cell.value) * 0x1p-32;
    const auto rank = static_cast<int64_t>(std::exp(unit * log_rank_limits_[i]));
    const RandomKey id = id_keys_[i].at(rank);
    impression.ids[i] = id.value >> 32;
    const bool large = kCriteo1TbTableRows[i] > kLargeTableRows;
    logit += (large ? kLargeTableScale : kSmallTableScale) * unit_effect(id, 0);
    pair_factors[i] = unit_effect(id, 1);
  }
  for (const auto& [a, b] : kInteractingFeatures) {
    logit += kPairScale * pair_factors[a] * pair_factors[b];
  }
  return logit;
}

}  // namespace hotrow
