#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/file.h"

// Synthetic click logs in Criteo's schema that a model can learn from. The same options give the
// same rows in either format, on any number of threads. Files appear whole or not at all.

namespace hotrow {

struct ClickLogOptions {
  int64_t rows = 0;
  uint64_t seed = 0;   ///< Picks the rows: use one for training and another for validation.
  uint64_t world = 0;  ///< Picks the hidden model that decides the clicks.
};

struct ClickLogSummary {
  double click_rate = 0;
  /// The hidden model's logit and the label of the first rows, a million at most. Their AUC is the
  /// best that any model can expect.
  std::vector<float> logits, labels;
};

/// Writes raw Criteo TSV.
ClickLogSummary write_click_log_text(const Path& file, const ClickLogOptions& options);

/// Writes {stem}_dense.npy (already transformed), {stem}_sparse.npy and {stem}_labels.npy,
/// creating `directory` if need be. A missing id is stored as 0.
ClickLogSummary write_click_log_npy(const Path& directory, const std::string& stem,
                                    const ClickLogOptions& options);

}  // namespace hotrow
