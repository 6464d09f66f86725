#pragma once

#include "saved/model_files.h"

namespace hotrow {

/// What an update's model is for, beside its network.
struct UpdatedModel {
  Schema schema;
  const Columns* columns = nullptr;  ///< Null for Criteo's rows.
  const IdMap& ids;
  const IdStatistics* statistics = nullptr;
  /// With one, the saved state of this optimiser comes along.
  std::optional<Optimizer> optimizer;
};

/// Gives a newly initialised model what it has in common with a saved one, whose features, labels,
/// buckets and vocabularies may differ. New inputs start with no effect, and in a ranker a new id
/// starts from the row that it shared so far. Returns how many dense tensors start at random.
int64_t carry_weights(const StartingPoint& saved, const UpdatedModel& updated, Weights& model,
                      Stream& stream);

}  // namespace hotrow
