#pragma once

#include <optional>
#include <string>
#include <vector>

#include "train/manifest.h"
#include "train/options.h"
#include "train/schedule.h"

// From what the user asked for to what will run: defaults, and checks between options.

namespace hotrow {

struct Settings {
  /// With `fits_vocabularies`, tables have one row each until the data has been counted.
  ModelConfig model;
  bool fits_vocabularies = false;
  Optimizer optimizer;
  RateSchedule schedule;  ///< Without the change, whose step depends on the data.
  bool shuffle = false;
  int64_t global_batch = 0;  ///< Over all ranks.
  int64_t global_test_batch = 0;
  /// A sentence for each option that was given and changes nothing.
  std::vector<std::string> notes;

  std::vector<int64_t> table_rows() const;
};

/// Needs no data, so that a bad option is refused before any is parsed. A saved model gives the
/// model's options; giving others is an error.
Settings resolve_settings(const TrainOptions& options, const Schema& schema, const Manifest* saved,
                          int ranks);

}  // namespace hotrow
