#pragma once

#include <string>
#include <vector>

#include "prepare/options.h"
#include "prepare/outputs.h"
#include "prepare/raw_logs.h"

// What the options mean for these inputs, before any work is done.

namespace hotrow {

/// Throws an OptionError if they do not fit together.
void check_prepare_options(const PrepareOptions& options);

/// All that decides the files of each stage, as lines of text. Each includes those before it.
struct Recipe {
  Recipe(const PrepareOptions& options, const std::vector<RawLog>& logs);

  std::vector<std::vector<std::string>> parsed;  ///< For each log.
  std::vector<std::string> numbered, shuffled, written;
  double holdout;  ///< The share of the last labelled log that is not trained on.
};

/// Train, validation and test, of the labelled `days`. Throws a DataError if one would be empty.
std::vector<NamedRows> split_days(std::span<const NamedRows> days, double holdout);

}  // namespace hotrow
