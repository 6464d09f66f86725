#pragma once

#include "backend/cuda/context.h"
#include "backend/cuda/kernels/launch.h"
#include "backend/cuda/kernels/packs.h"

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
  const auto expand = [&](uint32_t* bag_codes) {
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
  sort.count = op.expanded_ids;
  working_bytes = round_up(std::max(working_bytes, sort.working_bytes()), 256);
  const int64_t working_words = working_bytes / static_cast<int64_t>(sizeof(uint32_t));
  auto* working = context.scratch.array<uint32_t>(working_words + index.capacity);
  uint32_t* bag_codes = working + working_words;
  sort.values = bag_codes;

  expand(bag_codes);
  if (sort.count > 0) sort.queue(context.stream, working, working_bytes);
  launch(context.stream, {1, 1}, CloseStartsKernel{index, static_cast<uint32_t>(sort.count)});
}

inline void queue(const SumPrefixes& op, Context& context) {
  const PrefixSums sums{op.values, op.count};
  const int64_t bytes = sums.working_bytes();
  sums.queue(context.stream, context.scratch.array<std::byte>(bytes), bytes);
}

template <class Op>
struct ItemKernel {
  Op op;
  HOTROW_PORTABLE void operator()(int64_t item, int64_t /*lane*/) const { op(item); }
};

template <ItemOperation Op>
void queue(const Op& op, Context& context) {
  launch(context.stream, {op.items(), 1}, ItemKernel<Op>{op});
}

}  // namespace hotrow::cuda
