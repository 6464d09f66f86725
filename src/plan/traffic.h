#pragma once

#include <vector>

#include "plan/workspace.h"

namespace hotrow {

/// What ranks send each other in a step of training, if all bags are as long as they can be and a
/// split table's lookups follow the shares of its rows. What stays on a rank does not count.
struct Traffic {
  /// For each sample, on average.
  struct Amount {
    double ids = 0;
    double vectors = 0;  ///< One way. As many gradients come back.
    double bytes = 0;    ///< Of everything, with sums over ranks as a ring sends them.
  };
  /// For each sample of the global batch.
  struct OfRank {
    int host = 0;
    double lookups = 0;  ///< In the tables that are not replicated.
    double vectors_inside_host = 0;
    double vectors_to_other_hosts = 0;
  };

  /// `placement` may be any rank's. `samples` are one rank's in a step.
  static Traffic of(Backend& backend, const WorkspaceShape& shape, const Placement& placement,
                    int64_t samples);

  Amount between_ranks;
  Amount between_hosts;      ///< Part of the former.
  int64_t summed_bytes = 0;  ///< The dense and the replicated gradients.
  std::vector<OfRank> ranks;
};

/// That a rank makes in its shards, for each sample of the global batch.
double lookups_of(const Model& model, int rank);

}  // namespace hotrow
