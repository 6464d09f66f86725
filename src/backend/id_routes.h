#pragma once

#include <cstdint>

#include "backend/batch_index.h"

// Operations that take a batch's ids to the ranks that hold their rows. embedding/id_exchange.h
// describes the messages.

namespace hotrow {

/// Where the rows in one of a table's RowShare::kPlaces places go.
struct IdRoute {
  RowShare share;
  uint32_t shard = 0;  ///< Among the shards of all messages.
  uint32_t gap = 0;    ///< The cells up to that shard's that belong to no bag.
};

/// Deals each bag's ids to the shards that hold them, as their rows' numbers there. Each bag of a
/// shard has a cell. Without `sent` the cells, which start as zeros, count its ids. With `sent`
/// they start as the bags' first positions there, and end as their ends.
struct RouteIds {
  static constexpr const char* kName = "ids to other ranks";
  BatchIndex bags;  ///< Only its samples, features, tables and input offsets are used.
  const uint32_t* rows = nullptr;
  MultiHotDistribution distribution = MultiHotDistribution::kUniform;
  const IdRoute* routes = nullptr;  ///< [features, RowShare::kPlaces]
  uint32_t* cells = nullptr;
  uint32_t* sent = nullptr;

  HOTROW_PORTABLE int64_t items() const { return bags.features * bags.samples; }
  /// No other bag has any of this one's cells.
  HOTROW_PORTABLE void operator()(int64_t bag) const {
    const auto [feature, sample] = bags.split(bag);
    const TableLayout table = bags.tables[feature];
    for (uint32_t i = bags.input_offsets[bag], end = bags.input_offsets[bag + 1]; i < end; ++i) {
      const uint32_t source = rows[i];
      for (uint32_t k = 0; k < table.expansion; ++k) {
        const uint32_t row = bag_member(table, distribution, source, k);
        const IdRoute route = routes[feature * RowShare::kPlaces + RowShare::place_of(row)];
        const uint32_t position = cells[route.shard * bags.samples + sample + route.gap]++;
        if (sent != nullptr) sent[position] = route.share.local_of(row);
      }
    }
  }
};

/// Replaces each of values[0, count) by the sum of those before it.
struct SumPrefixes {
  static constexpr const char* kName = RouteIds::kName;
  uint32_t* values = nullptr;
  int64_t count = 0;
};

/// Copies single words. The list, and either end of a copy, may be in staging memory.
struct CopyWords {
  static constexpr const char* kName = RouteIds::kName;
  struct Copy {
    const uint32_t* from;
    uint32_t* to;
  };

  const Copy* copies = nullptr;
  int64_t count = 0;

  HOTROW_PORTABLE int64_t items() const { return count; }
  HOTROW_PORTABLE void operator()(int64_t i) const { *copies[i].to = *copies[i].from; }
};

/// The bags that one rank's samples have in one shard.
struct BagRun {
  const uint32_t* offsets = nullptr;  ///< [samples + 1], which need not start at 0.
  const uint32_t* ids = nullptr;      ///< From the first bag's on.
  uint32_t samples = 0;
  /// Where its bags and its ids go among those of all runs.
  uint32_t first_bag = 0;
  uint32_t first_id = 0;
};

/// Lays runs of bags end to end, as IndexBatch takes them. It does not write offsets[0].
struct MergeBags {
  static constexpr const char* kName = RouteIds::kName;
  const BagRun* runs = nullptr;
  int64_t count = 0;
  uint32_t most_samples = 0;  ///< Of any run.
  uint32_t* offsets = nullptr;
  uint32_t* ids = nullptr;

  HOTROW_PORTABLE int64_t items() const { return count * most_samples; }
  HOTROW_PORTABLE void operator()(int64_t item) const {
    const BagRun run = runs[static_cast<uint32_t>(item) / most_samples];
    const uint32_t sample = static_cast<uint32_t>(item) % most_samples;
    if (sample >= run.samples) return;
    const uint32_t end = run.offsets[sample + 1] - run.offsets[0];
    offsets[run.first_bag + sample + 1] = run.first_id + end;
    for (uint32_t i = run.offsets[sample] - run.offsets[0]; i < end; ++i)
      ids[run.first_id + i] = run.ids[i];
  }
};

}  // namespace hotrow
