#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"

namespace hotrow {

constexpr std::string_view kPreparedRecordName = "prepared.json";

/// What `hotrow prepare` says of the directory that it wrote. docs/prepare.md has the format.
struct PreparedRecord {
  std::string layout;
  /// The labelled inputs. End to end, their rows are those of the three splits.
  std::vector<std::string> stems;
  std::vector<int64_t> stem_rows;
  int64_t train_rows = 0;
  int64_t val_rows = 0;
  int64_t test_rows = 0;
  std::vector<int64_t> table_rows;       ///< Every id is below its own. Empty for raw ids.
  std::vector<int64_t> multi_hot_sizes;  ///< Empty if there was no expansion.
  std::vector<std::string> files;        ///< Relative to the directory.
  std::vector<std::string> recipe;       ///< The inputs and options that decided the contents.

  std::string to_json() const;
};

/// Nothing if the directory has no record. Throws a DataError for a damaged or a newer one.
std::optional<PreparedRecord> read_prepared_record(const Path& directory);

}  // namespace hotrow
