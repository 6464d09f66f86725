#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"

namespace hotrow {

constexpr std::string_view kPreparedRecordName = "prepared.json";
/// Where `hotrow prepare` keeps its files and its work until all is complete.
constexpr std::string_view kUnfinishedName = ".hotrow-unfinished";
constexpr std::string_view kWorkName = ".hotrow-work";

/// What `hotrow prepare` says of the directory it wrote. docs/guides/prepare.md has the format.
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
  /// A digest of which value has which id, or kRawNumbering. Empty in older records.
  std::string id_numbering;
  std::vector<int64_t> file_bytes;  ///< Of each of `files`. Empty in older records.

  std::string to_json() const;
};

/// Nothing if the directory has no record. Throws a DataError for a damaged or a newer one.
std::optional<PreparedRecord> read_prepared_record(const Path& directory);

/// Throws a DataError if `hotrow prepare` has begun to fill `directory`, and has not finished.
void refuse_unfinished(const Path& directory);

/// That of its record, or npy or npz if it has such files. Otherwise empty.
std::string layout_of(const Path& directory);

/// The option of `hotrow train` that reads `directory`, with its value, if that has a record or
/// NumPy files. Otherwise empty.
std::string train_option_for(const Path& directory);

/// A split of a --binary_path layout, as its record has it.
struct PreparedSplit {
  Path path;
  Path record_path;
  PreparedRecord record;
  int64_t rows = 0;
  std::vector<std::string> file_names;

  /// Nothing unless a record lists this .bin file, or files of this directory.
  static std::optional<PreparedSplit> find(const Path& path);
  /// Throws a DataError unless the record says the same.
  void check_rows(int64_t found) const;
};

}  // namespace hotrow
