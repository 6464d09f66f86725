#pragma once

#include <vector>

#include "embedding/sharding_plan.h"

// The way that pooled vectors take from a table's holders to the rank that has their sample.
//
// Usually that is one leg. Where several ranks of a host hold parts of one table, there are two.
// The holders first send their partial vectors to a relay on their own host, which adds them, so
// that one vector for each table leaves the host. A rank's relay on another host is the rank with
// the same position there, which spreads the traffic over that host's network cards.

namespace hotrow {

/// One all-to-all, as one rank sees it.
struct VectorLeg {
  struct Departure {
    int samples_rank;  ///< Whose samples the vectors are for.
    int to;
  };

  /// In the order in which the samples lie in the matrix that is sent, which is by `to`.
  std::vector<Departure> departures;
  /// The ranks for whose samples vectors come here, ascending.
  std::vector<int> arrivals;
  /// For each rank, the tables whose vectors come from it.
  std::vector<std::vector<int64_t>> tables_from;
  /// The tables that a vector is sent for. They are the columns of that matrix.
  std::vector<int64_t> tables_sent;
};

/// All ranks have the same number of legs.
std::vector<VectorLeg> vector_legs(const ShardingPlan& plan, int rank);

}  // namespace hotrow
