#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/file.h"
#include "data/folders/partition.h"

// What the names in a folder of data mean to the tools that write such folders.

namespace hotrow {

enum class NameKind {
  kData,
  kBookkeeping,  ///< Known to hold no rows, such as _SUCCESS.
  kDoubtful,     ///< Most likely not data, such as README.md. It is left out, and the user is told.
};

NameKind kind_of_name(const std::string& name, bool is_folder);

/// Whether a folder on the way to `path` is bookkeeping, as is _temporary in _temporary/0/part-0.
bool lies_in_bookkeeping(const Path& path);

/// What a folder named `key=value` says, in Hive's spelling. Empty for any other name.
std::optional<Partition> partition_of_folder(std::string_view name);

}  // namespace hotrow
