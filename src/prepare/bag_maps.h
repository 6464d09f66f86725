#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "backend/batch_index.h"
#include "data/criteo/criteo.h"
#include "prepare/observer.h"
#include "prepare/pages.h"
#include "prepare/work_directory.h"

namespace hotrow {

struct BagShapes {
  std::vector<int64_t> sizes;
  std::vector<int64_t> table_rows;
  std::vector<int64_t> used_rows;  ///< Every id is below its own.
  MultiHotDistribution distribution = MultiHotDistribution::kUniform;

  /// Of the part of a feature's map that is kept: the used rows, less the id that each starts with.
  int64_t words(int64_t feature) const { return used_rows[feature] * (sizes[feature] - 1); }
  double bytes() const;
};

/// Runs the step that draws dlrm_main.py's multi-hot maps. One generator makes them all, so it
/// takes one thread.
void draw_bag_maps(const BagShapes& shapes, const Step& step, PrepareObserver& observer);

/// The maps of a finished step, which take 24 GB for MLPerf. Their first rows are held in memory
/// and the rest are read as needed: ids are numbered as they come, so the common ones are small.
class BagMaps {
 public:
  BagMaps(BagShapes shapes, const Step& step, int64_t memory_bytes);

  int64_t size(int64_t feature) const { return shapes_.sizes[feature]; }

  /// Writes the size(feature) ids of the bag. May be called from several threads at once.
  void expand(int64_t feature, uint32_t id, uint32_t* bag) const;

 private:
  BagShapes shapes_;
  std::vector<File> files_;
  std::array<Pages<uint32_t>, kCriteoSparse> held_;
};

}  // namespace hotrow
