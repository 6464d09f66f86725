#pragma once

#include "backend/cuda/context.h"
#include "backend/cuda/kernels/launch.h"
#include "backend/cuda/kernels/packs.h"
#include "backend/cuda/status.h"

// A batch's index: the multi-hot expansion, then one sort of all tables' keys.

namespace hotrow::cuda {

/// Where each feature's ids begin once they are expanded, and where the last one's end.
struct FeatureStartsKernel {
  IndexBatch op;

  HOTROW_PORTABLE void operator()(int64_t feature, int64_t /*lane*/) const {
    const int64_t samples = op.index.samples;
    uint32_t ids = 0;
    for (int64_t f = 0; f < feature; ++f) {
      ids += (op.index.input_offsets[(f + 1) * samples] - op.index.input_offsets[f * samples]) *
             op.index.tables[f].expansion;
    }
    op.index.offsets[feature * samples] = ids;
  }
};

struct ExpandBagsKernel {
  IndexBatch op;
  uint32_t lanes;
  uint32_t* bag_codes;  ///< One for each key, or null.

  HOTROW_PORTABLE void operator()(int64_t bag, int64_t lane) const {
    const BatchIndex& index = op.index;
    const auto [feature, sample] = index.split(bag);
    const TableLayout table = index.tables[feature];
    const uint32_t source = op.index.input_offsets[bag];
    const uint32_t length = (op.index.input_offsets[bag + 1] - source) * table.expansion;
    const uint32_t first = index.offsets[bag - sample] +
                           (source - op.index.input_offsets[bag - sample]) * table.expansion;
    // A feature's first offset is there already, and other threads are reading it.
    if (lane == 0 && sample > 0) index.offsets[bag] = first;
    for (auto i = static_cast<uint32_t>(lane); i < length; i += lanes) {
      const uint32_t row = op.rows[source + i / table.expansion];
      index.keys[first + i] =
          table.first_key + bag_member(table, op.distribution, row, i % table.expansion);
      if (bag_codes != nullptr) bag_codes[first + i] = index.bag_code(feature, sample);
    }
  }
};

/// For split tables: a thread for each bag keeps the members that this rank holds. It runs twice,
/// first to count them into index.offsets, and then, once those are summed, to write them.
struct KeepHeldRowsKernel {
  IndexBatch op;
  bool writes;
  uint32_t* bag_codes;

  HOTROW_PORTABLE void operator()(int64_t bag, int64_t /*lane*/) const {
    const BatchIndex& index = op.index;
    const auto [feature, sample] = index.split(bag);
    const TableLayout table = index.tables[feature];
    uint32_t next = writes ? index.offsets[bag] : 0;
    for (uint32_t i = index.input_offsets[bag]; i < index.input_offsets[bag + 1]; ++i) {
      HOTROW_KEEP_LOOP
      for (uint32_t k = 0; k < table.expansion; ++k) {
        const uint32_t row = bag_member(table, op.distribution, op.rows[i], k);
        if (!table.share.holds(row)) continue;
        if (writes) index.keys[next] = table.first_key + table.share.local_of(row);
        if (bag_codes != nullptr) bag_codes[next] = index.bag_code(feature, sample);
        ++next;
      }
    }
    if (!writes) index.offsets[bag] = next;
  }
};

/// Fills index.offsets, and returns the number of ids. The sort needs that on the host.
inline int64_t count_held_rows(const IndexBatch& op, Context& context) {
  const int64_t bags = op.index.features * op.index.samples;
  launch(context.stream, {bags, 1}, KeepHeldRowsKernel{op, false, nullptr});
  // An exclusive sum does not depend on its last input.
  const PrefixSums sums{op.index.offsets, bags + 1};
  const int64_t bytes = sums.working_bytes();
  sums.queue(context.stream, context.scratch.array<std::byte>(bytes), bytes);
  uint32_t ids = 0;
  check(cudaMemcpyAsync(&ids, op.index.offsets + bags, sizeof ids, cudaMemcpyDeviceToHost,
                        context.stream),
        "indexing a batch");
  check(cudaStreamSynchronize(context.stream), "indexing a batch");
  return ids;
}

struct CloseStartsKernel {
  BatchIndex index;
  uint32_t ids;

  HOTROW_PORTABLE void operator()(int64_t /*item*/, int64_t /*lane*/) const {
    if (ids == 0) *index.distinct_count = 0;
    index.starts[*index.distinct_count] = ids;
  }
};

inline void queue(const IndexBatch& op, Context& context) {
  const BatchIndex& index = op.index;
  const int64_t bags = index.features * index.samples;
  const auto lanes = static_cast<uint32_t>(std::bit_floor<uint64_t>(
      std::clamp<int64_t>(op.expanded_ids / std::max<int64_t>(bags, 1), 1, kWarpThreads)));
  const int64_t ids = op.has_split_table ? count_held_rows(op, context) : op.expanded_ids;
  const auto expand = [&](uint32_t* bag_codes) {
    if (op.has_split_table)
      return launch(context.stream, {bags, 1}, KeepHeldRowsKernel{op, true, bag_codes});
    // With no samples, every feature starts at the one offset that there is.
    launch(context.stream, {bags == 0 ? 1 : index.features + 1, 1}, FeatureStartsKernel{op});
    launch(context.stream, {bags, lanes}, ExpandBagsKernel{op, lanes, bag_codes});
  };
  if (!op.by_row) return expand(nullptr);

  SortAndGroup sort{.count = index.capacity,
                    .bits = std::max<int>(std::bit_width<uint32_t>(op.key_count - 1), 1),
                    .keys = index.keys,
                    .sorted_keys = index.sorted_keys,
                    .sorted_values = index.sorted_bags,
                    .distinct = index.distinct,
                    .starts = index.starts,
                    .distinct_count = index.distinct_count};
  // Sized for the fullest batch, so that no later one allocates.
  int64_t working_bytes = sort.working_bytes();
  sort.count = ids;
  working_bytes = round_up(std::max(working_bytes, sort.working_bytes()), 256);
  const int64_t working_words = working_bytes / static_cast<int64_t>(sizeof(uint32_t));
  auto* working = context.scratch.array<uint32_t>(working_words + index.capacity);
  uint32_t* bag_codes = working + working_words;
  sort.values = bag_codes;

  expand(bag_codes);
  if (sort.count > 0) sort.queue(context.stream, working, working_bytes);
  launch(context.stream, {1, 1}, CloseStartsKernel{index, static_cast<uint32_t>(sort.count)});
}

struct TakeBagsKernel {
  TakeBags op;
  HOTROW_PORTABLE void operator()(int64_t item, int64_t /*lane*/) const { op(item); }
};

inline void queue(const TakeBags& op, Context& context) {
  launch(context.stream, {op.items(), 1}, TakeBagsKernel{op});
}

}  // namespace hotrow::cuda
