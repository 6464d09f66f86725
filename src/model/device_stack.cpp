#include "model/device_stack.h"

namespace hotrow {
namespace {

int64_t most_stack_words(const TableGroup& group, const BatchCapacity& capacity) {
  int64_t words = 0;
  for (const StackPart& part : group.stack)
    words += capacity.samples + 1 + 2 * part.most_rows(capacity);
  return words;
}

int64_t most_candidates(const TableGroup& group) {
  const auto found = std::ranges::find(group.stack, StackPart::kCandidates, &StackPart::kind);
  return found == group.stack.end() ? 0 : found->most;
}

}  // namespace

DeviceStack::DeviceStack(MemoryPool& pool, const TableGroup& group, const BatchCapacity& capacity)
    : group_(group),
      parts_(group.stack.size()),
      staged_words_(pool, most_stack_words(group, capacity)),
      staged_corrections_(pool, most_candidates(group)) {}

void DeviceStack::add_columns(const Batch& batch, const StackPart& part) {
  const std::vector<int64_t>& all = batch.choice.candidates;
  const std::span candidates(all.begin(), std::ranges::find(all, ItemChoice::kNoItem));
  std::vector<int64_t> items;
  part.list_items(batch, items);
  for (const int64_t item : items) {
    // Whether an item is above the middle is unpredictable, so this search has no branch.
    size_t place = 0;
    for (size_t left = candidates.size(); left > 1; left -= left / 2)
      place += candidates[place + left / 2] <= item ? left / 2 : 0;
    words_.push_back(candidates[place] == item ? place : CandidateSoftmax::kNoColumn);
  }
}

void DeviceStack::load(Stream& stream, const Batch& batch) {
  if (parts_.empty()) return;
  words_.clear();
  std::vector<std::pair<const uint32_t**, size_t>> arrays;
  const auto begin_array = [&](const uint32_t*& array) {
    arrays.emplace_back(&array, words_.size());
  };
  softmax_ = {};
  for (int64_t first_row = 0, number = 0; const StackPart& spec : group_.stack) {
    Part& part = parts_[number++] = {first_row, spec.rows_in(batch)};
    first_row += part.rows;
    if (spec.kind == StackPart::kNextItems && part.rows > 0) {
      begin_array(softmax_.next_columns);
      add_columns(batch, spec);
      softmax_.corrections = staged_corrections_.upload(stream, batch.choice.corrections);
    }
    if (spec.kind != StackPart::kSteps) continue;
    part.share = batch.share_of(spec.feature);
    part.jagged = {batch.rows, batch.id_count(spec.feature)};
    const auto offsets =
        std::span(batch.offsets).subspan(spec.feature * batch.rows, batch.rows + 1);
    begin_array(part.jagged.offsets);
    for (const uint32_t offset : offsets) words_.push_back(offset - offsets.front());
    begin_array(part.jagged.owners);
    for (uint32_t sample = 0; sample < batch.rows; ++sample) {
      const int64_t length = offsets[sample + 1] - offsets[sample];
      words_.insert(words_.end(), length, sample);
      part.pairs += length * (length + 1) / 2;
    }
    if (!batch.choice.hides_seen) continue;
    begin_array(softmax_.seen_columns);
    add_columns(batch, spec);
  }
  const uint32_t* device = staged_words_.upload(stream, words_);
  for (const auto& [array, place] : arrays) *array = device + place;
}

}  // namespace hotrow
