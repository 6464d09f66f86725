#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "backend/backend.h"
#include "embedding/table_group.h"

namespace hotrow {

/// The draws from which dlrm_main.py makes its multi-hot maps: NumPy's legacy generator, seeded
/// with 0, used for one table after another, row by row.
class ReferenceBagDraws {
 public:
  explicit ReferenceBagDraws(MultiHotDistribution distribution) : distribution_(distribution) {}

  /// The next bag member, for a table of `rows` rows.
  uint32_t next(uint32_t rows);
  /// The same as next() for each of `members`, but faster.
  void fill(uint32_t rows, std::span<uint32_t> members);

 private:
  MultiHotDistribution distribution_;
  /// std::mt19937, but on 32-bit words, which lets it vectorise.
  std::mersenne_twister_engine<uint32_t, 32, 624, 397, 31, 0x9908B0DF, 11, 0xFFFFFFFF, 7,
                               0x9D2C5680, 15, 0xEFC60000, 18, 1812433253>
      engine_{0};
};

/// Fills the `stored_bags` of those layouts that have them. There is one for each shard.
void store_reference_bags(Stream& stream, const TableGroup& config,
                          const std::vector<Shard>& shards,
                          const std::vector<TableLayout>& layouts);

/// From how often each input row of a lookup occurred: how often each row was looked up. `draws`
/// must have been through the lookups before it.
std::vector<double> expand_counts(const TableGroup& config, int64_t lookup,
                                  const std::vector<double>& counts, ReferenceBagDraws& draws);

}  // namespace hotrow
