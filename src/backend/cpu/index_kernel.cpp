// Builds a batch's index on one thread, beside the step.

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>

#include "backend/cpu/kernels.h"

namespace hotrow::cpu {
namespace {

struct Occurrence {
  uint32_t row;
  uint32_t bag;
};

/// A stable radix sort by row, with only as many passes as the table's size needs. Returns
/// whichever of the two buffers holds the result.
const Occurrence* sort_by_row(Occurrence* items, Occurrence* spare, int64_t count,
                              uint32_t table_rows) {
  constexpr int kWidestDigit = 11;
  const auto bits = static_cast<int>(std::bit_width(table_rows - 1));
  if (bits == 0) return items;
  // A pass also visits every bucket, so a few items get narrow digits.
  const int widest = std::clamp<int>(std::bit_width<uint64_t>(count) + 1, 6, kWidestDigit);
  const auto digit = static_cast<int>(ceil_div(bits, ceil_div(bits, widest)));
  const uint32_t mask = (1U << digit) - 1;
  std::array<uint32_t, 1 << kWidestDigit> next;
  for (int shift = 0; shift < bits; shift += digit) {
    std::fill_n(next.begin(), mask + 1, 0);
    for (int64_t i = 0; i < count; ++i) ++next[items[i].row >> shift & mask];
    std::exclusive_scan(next.begin(), next.begin() + mask + 1, next.begin(), 0U);
    for (int64_t i = 0; i < count; ++i) spare[next[items[i].row >> shift & mask]++] = items[i];
    std::swap(items, spare);
  }
  return items;
}

/// Writes one feature's offsets, its keys from `first` on, and its `items`. Returns how many.
/// `kAsGiven` leaves out the expansion, whose checks cost more than the rest.
template <bool kAsGiven>
uint32_t list_ids(const IndexBatch& op, int64_t feature, uint32_t first, Occurrence* items) {
  const BatchIndex index = op.index;
  const TableLayout table = index.tables[feature];
  const uint32_t* rows = op.rows;
  const MultiHotDistribution distribution = op.distribution;
  uint32_t count = 0;
  for (int64_t sample = 0; sample < index.samples; ++sample) {
    const int64_t bag = feature * index.samples + sample;
    const auto add = [&](uint32_t row) {
      index.keys[first + count] = table.first_key + row;
      items[count++] = {row, index.bag_code(feature, sample)};
    };
    index.offsets[bag] = first + count;
    for (uint32_t i = index.input_offsets[bag], end = index.input_offsets[bag + 1]; i < end; ++i) {
      const uint32_t source = rows[i];
      if constexpr (kAsGiven) {
        add(source);
      } else {
        for (uint32_t k = 0; k < table.expansion; ++k)
          add(bag_member(table, distribution, source, k));
      }
    }
  }
  return count;
}

}  // namespace

void run(const IndexBatch& op, Context& context) {
  const BatchIndex index = op.index;
  auto* items = context.scratch.array<Occurrence>(2 * index.capacity);
  uint32_t ids = 0;
  uint32_t distinct = 0;
  // Of the ids from `first` on, whose rows count from `first_key`.
  const auto sort = [&](uint32_t first, uint32_t first_key, uint32_t rows) {
    const uint32_t count = ids - first;
    const Occurrence* sorted = sort_by_row(items, items + count, count, rows);
    uint32_t previous = rows;
    uint32_t found = distinct;
    for (uint32_t i = 0; i < count; ++i) {
      // Whether a row repeats is unpredictable, so write always and advance without a branch.
      const auto [row, bag] = sorted[i];
      index.sorted_bags[first + i] = bag;
      index.distinct[found] = first_key + row;
      index.starts[found] = first + i;
      found += static_cast<uint32_t>(row != std::exchange(previous, row));
    }
    distinct = found;
  };
  for (int64_t feature = 0; feature < index.features; ++feature) {
    const TableLayout table = index.tables[feature];
    const uint32_t first = ids;
    Occurrence* own = op.shares_tables ? items + first : items;
    ids += table.expansion == 1 ? list_ids<true>(op, feature, first, own)
                                : list_ids<false>(op, feature, first, own);
    // One feature's ids fit a core's cache, and need fewer passes than all keys would.
    if (op.by_row && !op.shares_tables)
      sort(first, table.first_key, static_cast<uint32_t>(table.share.local_rows(table.rows)));
  }
  if (op.by_row && op.shares_tables) {
    for (uint32_t i = 0; i < ids; ++i) items[i].row = index.keys[i];
    sort(0, 0, static_cast<uint32_t>(op.key_count));
  }
  index.offsets[index.features * index.samples] = ids;
  index.starts[distinct] = ids;
  *index.distinct_count = distinct;
}

void run(const SumPrefixes& op, Context& /*context*/) {
  std::exclusive_scan(op.values, op.values + op.count, op.values, 0U);
}

}  // namespace hotrow::cpu
