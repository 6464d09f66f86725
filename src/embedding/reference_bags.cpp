#include "embedding/reference_bags.h"

#include <bit>
#include <cmath>

namespace hotrow {

uint32_t ReferenceBagDraws::next(uint32_t rows) {
  if (distribution_ == MultiHotDistribution::kPareto) {
    const uint64_t high = engine_() >> 5;
    const uint64_t low = engine_() >> 6;
    const double unit = static_cast<double>(high << 26 | low) * 0x1p-53;
    return pareto_row(std::exp(-std::log(1 - unit) / 0.25) - 1, rows);
  }
  if (rows == 1) return 0;  // NumPy draws nothing for a range of one.
  const uint64_t mask = std::bit_ceil(uint64_t{rows}) - 1;
  while (true) {
    const uint64_t row = engine_() & mask;
    if (row < rows) return static_cast<uint32_t>(row);
  }
}

void ReferenceBagDraws::fill(uint32_t rows, std::span<uint32_t> members) {
  if (distribution_ == MultiHotDistribution::kPareto || rows == 1) {
    for (uint32_t& member : members) member = next(rows);
    return;
  }
  const uint64_t mask = std::bit_ceil(uint64_t{rows}) - 1;
  // A rejected draw is overwritten, since a branch on it could not be predicted.
  for (size_t filled = 0; filled < members.size();) {
    const auto row = static_cast<uint32_t>(engine_() & mask);
    members[filled] = row;
    filled += row < rows;
  }
}

void store_reference_bags(Stream& stream, const TableGroup& config,
                          const std::vector<Shard>& shards,
                          const std::vector<TableLayout>& layouts) {
  constexpr int64_t kBlock = 1 << 20;
  ReferenceBagDraws draws(config.multi_hot_distribution);
  std::vector<uint32_t> members;
  int64_t number = 0;
  for (size_t i = 0; const TableLayout& layout : layouts) {
    const int64_t lookup = shards[i++].lookup;
    // All lookups draw from one sequence, those that are not stored here too.
    for (; layout.stored_bags != nullptr && number <= lookup; ++number) {
      const Table& table = config.table_of(number);
      const int64_t count = table.rows * (config.lookups[number].multi_hot_size - 1);
      for (int64_t done = 0; done < count; done += kBlock) {
        members.resize(std::min(kBlock, count - done));
        draws.fill(table.rows, members);
        if (number == lookup)
          stream.upload(const_cast<uint32_t*>(layout.stored_bags) + done, members);
      }
    }
  }
}

std::vector<double> expand_counts(const TableGroup& config, int64_t lookup,
                                  const std::vector<double>& counts, ReferenceBagDraws& draws) {
  const TableLayout layout{.rows = static_cast<uint32_t>(counts.size()),
                           .feature = static_cast<uint32_t>(config.lookups[lookup].feature)};
  std::vector<double> expanded = counts;
  for (uint32_t row = 0; row < layout.rows; ++row) {
    if (counts[row] == 0 && !config.exact_multi_hot) continue;
    for (uint32_t k = 1; k < config.lookups[lookup].multi_hot_size; ++k) {
      expanded[config.exact_multi_hot
                   ? draws.next(layout.rows)
                   : bag_member(layout, config.multi_hot_distribution, row, k)] += counts[row];
    }
  }
  return expanded;
}

}  // namespace hotrow
