#include "embedding/key_directory.h"

#include <algorithm>
#include <bit>

#include "base/portable.h"

namespace hotrow {

int64_t KeyDirectory::most_bytes(int64_t key_count, int64_t entries) {
  constexpr int64_t kAllocatorOverhead = 32;
  constexpr int64_t kGroupBytes = sizeof(Group) + kGrowth * sizeof(uint32_t) + kAllocatorOverhead;
  const int64_t groups = ceil_div(key_count, kGroupKeys);
  return groups * sizeof(void*) + std::min(groups, entries) * kGroupBytes +
         entries * sizeof(uint32_t);
}

KeyDirectory::KeyDirectory(int64_t key_count) : groups_(ceil_div(key_count, kGroupKeys)) {}

uint32_t KeyDirectory::Group::rank_of(uint32_t place) const {
  return before[place / 64] + std::popcount(bits[place / 64] & ((uint64_t{1} << place % 64) - 1));
}

void KeyDirectory::Group::flip(uint32_t place, int change) {
  bits[place / 64] ^= uint64_t{1} << place % 64;
  for (uint32_t word = place / 64 + 1; word < kWords; ++word) before[word] += change;
}

uint32_t* KeyDirectory::find(uint32_t key) const {
  Group* group = groups_[group_of(key)].get();
  const uint32_t place = key % kGroupKeys;
  if (group == nullptr || (group->bits[place / 64] >> place % 64 & 1) == 0) return nullptr;
  return &group->values[group->rank_of(place)];
}

void KeyDirectory::find_all(std::span<const uint32_t> keys, uint32_t** values) const {
  for (const uint32_t key : keys) {
    if (const Group* group = groups_[group_of(key)].get()) {
      __builtin_prefetch(&group->values);
      __builtin_prefetch(&group->before[key % kGroupKeys / 64]);
      __builtin_prefetch(&group->bits[key % kGroupKeys / 64]);
    }
  }
  for (const uint32_t key : keys) {
    uint32_t* value = *values++ = find(key);
    if (value != nullptr) __builtin_prefetch(value);
  }
}

void KeyDirectory::insert(uint32_t key, uint32_t value) {
  std::unique_ptr<Group>& group = groups_[group_of(key)];
  if (!group) group = std::make_unique<Group>();
  std::vector<uint32_t>& values = group->values;
  // Doubling would waste up to half.
  if (values.size() == values.capacity()) values.reserve(values.size() + kGrowth);
  values.insert(values.begin() + group->rank_of(key % kGroupKeys), value);
  group->flip(key % kGroupKeys, 1);
}

void KeyDirectory::erase(uint32_t key) {
  Group& group = *groups_[group_of(key)];
  group.values.erase(group.values.begin() + group.rank_of(key % kGroupKeys));
  group.flip(key % kGroupKeys, -1);
}

void KeyDirectory::for_each(int64_t first, int64_t end,
                            absl::FunctionRef<void(uint32_t, uint32_t)> visit) const {
  for (int64_t number = first / kGroupKeys; number < ceil_div(end, kGroupKeys); ++number) {
    const Group* group = groups_[number].get();
    for (uint32_t word = 0, rank = 0; group != nullptr && word < kWords; ++word) {
      for (uint64_t bits = group->bits[word]; bits != 0; bits &= bits - 1, ++rank) {
        const int64_t key = (number * kWords + word) * 64 + std::countr_zero(bits);
        if (key >= first && key < end) visit(key, group->values[rank]);
      }
    }
  }
}

}  // namespace hotrow
