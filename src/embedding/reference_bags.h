#pragma once

#include <cstdint>
#include <random>

#include "backend/batch_index.h"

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

}  // namespace hotrow
