#include "scoring/unknown_ids.h"

#include <bit>

#include "base/text.h"
#include "quality/shuffled_rows.h"

namespace hotrow {

UnknownIds::UnknownIds(const Manifest& model) : schema_(model.schema) {
  if (model.vocabulary_file.empty()) return;
  for (const int64_t feature : all_ids(schema_).sparse) tallies_.push_back({feature});
}

void UnknownIds::add(const ScoringBlock& block) {
  // Rare ids are unknown in sound data too. But one that fills 1% of a batch would have got a row.
  constexpr int64_t kCommonCount = Scorer::kBatchRows / 100;
  // Ever fewer blocks, so that a long file costs no more.
  const uint64_t number = ++blocks_;
  if (block.batches.empty() || number % std::max<uint64_t>(std::bit_floor(number) / 8, 1) != 0)
    return;
  const Batch& batch = block.batches.front();
  for (Tally& tally : tallies_) {
    const uint32_t first = batch.offsets[tally.feature * batch.rows];
    const uint32_t end = batch.offsets[(tally.feature + 1) * batch.rows];
    absl::flat_hash_map<int64_t, int64_t> counts;
    for (uint32_t i = first; i < end; ++i) {
      if (batch.ids[i] != IdMap::kMissingRow) ++tally.lookups;
      if (batch.ids[i] == IdMap::kRareRow) ++counts[block.first_ids[i]];
    }
    for (const auto& [id, count] : counts) {
      tally.unknown += count;
      if (count >= kCommonCount) tally.common_unknown += count;
    }
  }
}

void UnknownIds::report(Console& console) const {
  std::vector<std::string> items;
  for (const Tally& tally : tallies_) {
    if (2 * tally.common_unknown <= tally.lookups) continue;
    items.push_back(fmt::format("{} ({:.0f}%)", quote(schema_.sparse[tally.feature]),
                                100.0 * tally.unknown / tally.lookups));
  }
  if (items.empty()) return;
  console.say(
      "Note: the model does not know most values of {}, though they are common in this data, and "
      "scores them all alike. Check that they are written as in training, or train on newer data.",
      list_some(items, 3));
}

}  // namespace hotrow
