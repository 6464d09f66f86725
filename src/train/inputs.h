#pragma once

#include "data/dataset.h"
#include "train/console.h"
#include "train/loader.h"
#include "train/settings.h"

namespace hotrow {

/// A run's data. A pass over a split that is absent has no rows.
struct Inputs {
  Splits splits;
  Pass train, val, test;

  /// Of one rank's slice.
  BatchCapacity capacity(int ranks) const;
  /// Of the first split that there is.
  std::string id_form() const;
};

/// Opens the data, parsing it if it is text, and says what it is. One rank on each host
/// parses, and the others map its cache.
Inputs open_inputs(const TrainOptions& options, const Settings& settings, Job& job,
                   Console& console);

/// Counts the training data's ids, and sizes the tables in `settings` for those that get rows.
IdMap fit_vocabularies(const TrainOptions& options, const Inputs& inputs, Settings& settings,
                       Job& job, Console& console);

}  // namespace hotrow
