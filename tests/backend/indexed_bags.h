#pragma once

#include <bit>
#include <map>
#include <random>
#include <vector>

#include "backend/memory_pool.h"

namespace hotrow {

using Words = std::vector<uint32_t>;

/// Seeded bags of 0 to 3 ids, half of them a table's last row, with their index on the device.
struct IndexedBags {
  IndexedBags(MemoryPool& pool, Stream& stream, std::vector<TableLayout> layouts, int64_t samples,
              MultiHotDistribution distribution = MultiHotDistribution::kUniform,
              bool by_row = true)
      : tables(std::move(layouts)) {
    std::mt19937 engine(7);
    Words offsets = {0};
    Words rows;
    int64_t ids = 0;
    for (int64_t feature = 0; feature < std::ssize(tables); ++feature) {
      TableLayout& table = tables[feature];
      table.first_key = key_count;
      table.feature = feature;
      key_count += table.rows;
      for (int64_t sample = 0; sample < samples; ++sample) {
        Words& bag = bags.emplace_back();
        for (uint32_t length = engine() % 4; length > 0; --length) {
          rows.push_back(engine() % 2 == 0 ? table.rows - 1 : engine() % table.rows);
          for (uint32_t k = 0; k < table.expansion; ++k, ++ids) {
            bag.push_back(table.first_key + bag_member(table, distribution, rows.back(), k));
            occurrences[bag.back()].emplace_back(feature, sample);
          }
        }
        offsets.push_back(rows.size());
      }
    }
    const auto words = [&](int64_t count) {
      return pool.array<uint32_t>(&MemoryPlan::batches, count);
    };
    const auto upload = [&]<class T>(const std::vector<T>& values) {
      T* array = pool.array<T>(&MemoryPlan::batches, std::ssize(values));
      stream.upload(array, values);
      return array;
    };
    index = {.samples = samples,
             .features = std::ssize(tables),
             .capacity = ids,
             .feature_bits = static_cast<int32_t>(std::bit_width(tables.size() - 1)),
             .tables = upload(tables),
             .offsets = words(std::ssize(offsets)),
             .keys = words(ids),
             .input_offsets = upload(offsets),
             .distinct_count = words(1),
             .distinct = words(ids),
             .starts = words(ids + 1),
             .sorted_bags = words(ids),
             .sorted_keys = words(ids)};
    stream.run(IndexBatch{upload(rows), distribution, ids, key_count, by_row, index});
  }

  const Words& bag(int64_t feature, int64_t sample) const {
    return bags[feature * index.samples + sample];
  }
  double divisor(int64_t feature, int64_t sample) const {
    return tables[feature].pooling == Pooling::kMean ? bag(feature, sample).size() : 1;
  }
  /// Not the identity, so that a kernel that confuses keys and slots fails.
  uint32_t slot_of(uint32_t key) const { return key_count - 1 - key; }

  std::vector<TableLayout> tables;
  uint32_t key_count = 0;
  std::vector<Words> bags;
  std::map<uint32_t, std::vector<std::pair<int64_t, int64_t>>> occurrences;  ///< Feature, sample.
  BatchIndex index;
};

/// Tests' slots start here, so that an offset into the rows overflows 32 bits.
constexpr uint32_t kFirstSlot = 0xF0000000;

/// A store whose slots from kFirstSlot on are those of `store`. The others do not exist.
inline RowStore from_first_slot(const RowStore& store, int64_t state_width) {
  const auto back = []<class T>(T* array, int64_t width) {
    const uintptr_t address = reinterpret_cast<uintptr_t>(array) - sizeof(T) * width * kFirstSlot;
    return array == nullptr ? nullptr : copy_bits<T*>(address);
  };
  return {store.dim, back(store.weights, store.dim), back(store.moments, state_width),
          back(store.touched, 1)};
}

}  // namespace hotrow
