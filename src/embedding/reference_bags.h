#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "backend/batch_index.h"
#include "embedding/table_config.h"

namespace hotrow {

/// The draws from which dlrm_main.py makes its multi-hot maps: NumPy's legacy generator, seeded
/// with 0, used for one table after another, row by row.
class ReferenceBagDraws {
 public:
  explicit ReferenceBagDraws(MultiHotDistribution distribution) : distribution_(distribution) {}

  /// The next bag member, for a table of `rows` rows.
  uint32_t next(uint32_t rows);

 private:
  MultiHotDistribution distribution_;
  std::mt19937 engine_{0};
};

/// From how often each input row of a table occurred: how often each row was looked up. `draws`
/// must have been through the tables before it.
std::vector<double> expand_counts(const EmbeddingConfig& config, int64_t table,
                                  const std::vector<double>& counts, ReferenceBagDraws& draws);

}  // namespace hotrow
