#include "data/catalogue.h"

#include <algorithm>
#include <cmath>

namespace hotrow {
namespace {

constexpr double kHiddenIds = 0.1;

}  // namespace

Catalogue::Catalogue(std::vector<int64_t> counts, Batch features)
    : counts_(std::move(counts)), features_(std::move(features)) {
  double total = 0;
  for (int64_t item = kFirstItem; item < end_item(); ++item) {
    if (counts_[item] == 0) continue;
    trained_.push_back(item);
    // Popular items matter most to a softmax, but with the root none can take most of the draws.
    chances_.push_back(total += std::sqrt(counts_[item]));
  }
  for (double& chance : chances_) chance /= total;
}

std::vector<int64_t> Catalogue::by_popularity() const {
  std::vector<int64_t> items = trained_;
  std::ranges::stable_sort(items, std::greater(), [&](int64_t item) { return counts_[item]; });
  return items;
}

bool Catalogue::uses_id(int64_t item, const ItemChoice& choice) const {
  if (features_.rows == 0) return true;
  return counts_[item] > 0 &&
         (!choice.id_dropout || choice.id_dropout->at(item).unit() > kHiddenIds);
}

void Catalogue::draw(RandomKey key, int64_t count, ItemChoice& choice) const {
  choice.catalogue = this;
  choice.id_dropout = key.at(kIdDropout);
  choice.candidates.clear();
  choice.corrections.clear();
  if (std::ssize(trained_) <= count) {
    choice.candidates = trained_;
    choice.corrections.assign(trained_.size(), 0);
  }
  // One draw from each of `count` equal stretches varies less than independent ones do.
  for (int64_t i = 0, repeats = 0; i < count && std::ssize(trained_) > count; ++i) {
    const double chance = (i + key.at(kCandidates).at(i).unit()) / count;
    const int64_t at = std::ranges::lower_bound(chances_, chance) - chances_.begin();
    if (i == 0 || choice.candidates.back() != trained_[at]) {
      choice.candidates.push_back(trained_[at]);
      choice.corrections.emplace_back();
      repeats = 0;
    }
    const double expected = count * (chances_[at] - (at == 0 ? 0 : chances_[at - 1]));
    choice.corrections.back() = static_cast<float>(std::log(++repeats / expected));
  }
  choice.candidates.resize(count, ItemChoice::kNoItem);
  choice.corrections.resize(count, -INFINITY);
}

void Catalogue::offer_block(int64_t block, int64_t count, Batch& batch) const {
  prepare_to_score(batch);
  const int64_t first = kFirstItem + block * count;
  for (int64_t item = first; item < std::min(first + count, end_item()); ++item)
    batch.choice.candidates.push_back(item);
}

void Catalogue::prepare_to_score(Batch& batch) const {
  batch.choice = {this};
  const uint32_t before = batch.offsets[batch.rows];
  uint32_t kept = 0;
  for (uint32_t row = 0, at = 0; row < batch.rows; batch.offsets[++row] = kept) {
    for (; at < batch.offsets[row + 1]; ++at) {
      if (batch.ids[at] >= kFirstItem) batch.ids[kept++] = batch.ids[at];
    }
  }
  batch.ids.erase(batch.ids.begin() + kept, batch.ids.begin() + before);
  for (uint32_t& offset : std::span(batch.offsets).subspan(batch.rows + 1)) offset -= before - kept;
}

}  // namespace hotrow
